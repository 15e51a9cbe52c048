package wire

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
)

// A Body writes the JSON of a request, in pieces that are sent without being
// joined. The pieces must never change: the transport may still be reading them
// when the answer has ended.
type Body func() (pieces [][]byte, err error)

// JSON returns the body that holds value.
func JSON(value any) Body {
	return func() ([][]byte, error) {
		data, err := appendJSON(nil, value)
		return [][]byte{data}, err
	}
}

// appendJSON adds value and a newline to data.
func appendJSON(data []byte, value any) ([]byte, error) {
	buffer := bytes.NewBuffer(data)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return buffer.Bytes(), err
}

// attach makes b the body of req, in a way that a redirect can send again.
func (b Body) attach(req *http.Request) error {
	pieces, err := b()
	if err != nil {
		return err
	}
	for _, piece := range pieces {
		req.ContentLength += int64(len(piece))
	}
	req.GetBody = func() (io.ReadCloser, error) {
		return io.NopCloser(new(net.Buffers(slices.Clone(pieces)))), nil
	}
	req.Body, err = req.GetBody()
	return err
}
