package tool

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"reeve/internal/platform/model"
	"reeve/internal/platform/pdf"
	"reeve/internal/platform/text"
)

// maxImages is how many of a notebook's pictures one read shows, and maxCellOutput how many bytes of each output.
const maxImages, maxCellOutput = 8, 4 << 10

// A section is a page of a PDF or a cell of a notebook, which offset and limit then count.
type section struct {
	text   string
	images []model.Image
}

// sections shows as many as fit. at returns false for one that is not at hand.
func (p page) sections(unit string, total int, at func(number int) (section, bool)) Result {
	if p.first > total {
		return failure("past the end", "The file has only %s, and offset is %d.", text.Count(total, unit), p.first)
	}
	var r Result
	next := p.first
	for ; next <= total && next-p.first < p.limit; next++ {
		s, ok := at(next)
		if !ok || next > p.first && (len(r.Text)+len(s.text) > maxReadBytes || len(r.Images)+len(s.images) > maxImages) {
			break
		}
		r.Text += fmt.Sprintf("--- %s %d%s\n", unit, next, strings.TrimRight(text.Ends(s.text, maxReadBytes), "\n"))
		r.Images = append(r.Images, s.images...)
	}
	if r.Brief = text.Count(next-p.first, unit); next <= total {
		r.Text = withNotes(r.Text, fmt.Sprintf("That is %s %d-%d of %d. For more, read with offset %d", unit, p.first, next-1, total, next))
	}
	return r
}

func (s *Set) readPDF(ctx context.Context, name string, content []byte, p page) Result {
	found, err := pdf.Read(ctx, content, p.first, maxReadBytes)
	if err != nil {
		return failure("bad PDF", "%s can't be read as a PDF: %v.", name, err)
	}
	return p.sections("page", found.Total, func(number int) (section, bool) {
		if number-p.first >= len(found.Pages) {
			return section{}, false
		}
		words := found.Pages[number-p.first]
		if strings.TrimSpace(words) == "" {
			words = "[No text was found. It may be a scan: make an image of it with bash, and read that]"
		}
		return section{text: "\n" + s.masker.Mask(words)}, true
	})
}

// A cell is one of a Jupyter notebook, in format 4.
type cell struct {
	Type    string `json:"cell_type"`
	Source  multiline
	Outputs []struct {
		Text          multiline
		Data          map[string]multiline
		Ename, Evalue string
		Traceback     []string
	}
}

// multiline is a string, or a list of its lines. Anything else stays JSON.
type multiline string

func (m *multiline) UnmarshalJSON(raw []byte) error {
	var lines []string
	if json.Unmarshal(raw, &lines) == nil {
		*m = multiline(strings.Join(lines, ""))
	} else if json.Unmarshal(raw, (*string)(m)) != nil {
		*m = multiline(raw)
	}
	return nil
}

// readNotebook is not ok for a file that is none, which is then shown as it is.
func (s *Set) readNotebook(content string, p page) (_ Result, ok bool) {
	var notebook struct{ Cells []json.RawMessage }
	if text.CheckValues(content) != nil || json.Unmarshal([]byte(content), &notebook) != nil || len(notebook.Cells) == 0 {
		return Result{}, false
	}
	r := p.sections("cell", len(notebook.Cells), func(number int) (section, bool) {
		var c cell
		if err := json.Unmarshal(notebook.Cells[number-1], &c); err != nil {
			return section{text: " is malformed"}, true
		}
		return s.showCell(c), true
	})
	r.Text = withNotes(r.Text, "The file is JSON, which is what edit must match: grep shows its lines")
	return r, true
}

func (s *Set) showCell(c cell) (shown section) {
	var b strings.Builder
	fmt.Fprintf(&b, ", %s\n%s\n", text.Shorten(text.Line(c.Type), 20), s.masker.Mask(string(c.Source)))
	for _, o := range c.Outputs {
		words := string(o.Text)
		for _, kind := range []string{"text/markdown", "text/plain", "text/html", "application/json"} {
			if words == "" {
				words = string(o.Data[kind])
			}
		}
		if o.Ename != "" {
			words = o.Ename + ": " + o.Evalue + "\n" + strings.Join(o.Traceback, "\n")
		}
		fmt.Fprintf(&b, "[output]\n%s\n", strings.TrimRight(text.Ends(s.masker.Mask(text.Clean(words)), maxCellOutput), "\n"))
		for _, kind := range []string{"image/png", "image/jpeg"} {
			if o.Data[kind] == "" || len(shown.images) == maxImages {
				continue
			}
			data, _ := base64.StdEncoding.DecodeString(string(o.Data[kind])) // What is no image is refused below.
			if image, err := model.FitImage(data); err == nil {
				shown.images = append(shown.images, image)
				b.WriteString("[an image, shown below]\n")
			}
			break
		}
	}
	shown.text = b.String()
	return shown
}
