package model

const (
	bytesPerToken = 4
	// framingBytes stands for the tokens that mark a part's role and bounds.
	framingBytes = 16
	// imageBytes stands for the 1,600 tokens of a large image.
	imageBytes = 1600 * bytesPerToken
)

// EstimateTokens guesses the input tokens of req from its size. It allocates
// nothing, and does not read the text.
func EstimateTokens(req Request) int {
	size := len(req.System)
	for _, t := range req.Tools {
		size += framingBytes + len(t.Name) + len(t.Description) + len(t.Schema)
	}
	for _, m := range req.Messages {
		for _, p := range m.Parts {
			size += framingBytes + len(p.Text)
			switch p.Kind {
			case ImagePart:
				size += imageBytes
			case CallPart:
				size += len(p.Call.Name) + len(p.Call.Arguments)
			case ResultPart:
				size += len(p.Result.Text) + imageBytes*len(p.Result.Images)
			}
		}
	}
	return tokensIn(size)
}

func tokensIn(size int) int { return (size + bytesPerToken - 1) / bytesPerToken }
