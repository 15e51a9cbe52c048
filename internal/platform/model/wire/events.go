package wire

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

const (
	maxEvent = 32 << 20
	// maxStream is four times the longest answer, at one token an event.
	maxStream = 128 << 20

	anEvent = "an event of the stream"
)

// ErrUnfinished says that a stream ended with no event to say that it would.
var ErrUnfinished = errors.New("the stream ended before the answer was finished")

// readEvents reads server-sent events, or bare JSON values: Ollama streams
// those, and a server that does not stream answers with one.
func readEvents(body io.Reader, handle func([]byte) (bool, error)) error {
	in := bufio.NewReader(text.LimitSize(body, "the stream", maxStream))
	next := serverEvents(in)
	switch firstByte(in) {
	case '{':
		next = jsonValues(in)
	case '<':
		return &model.Failure{
			Message: "the server answered with a web page", Final: true,
			Advice: "Check the base URL: openai and compat need its /v1, and the others do not.",
		}
	}
	for {
		data, err := next()
		if errors.Is(err, io.EOF) {
			return ErrUnfinished
		}
		if over, ok := errors.AsType[text.Oversize](err); ok {
			return &model.Failure{Message: over.Error(), Final: true, Advice: "Check that the base URL is a model's, or lower max_output_tokens."}
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrUnfinished, err)
		}
		if last, err := handle(data); last || err != nil {
			return err
		}
	}
}

// firstByte skips white space and a byte order mark, and looks at what follows.
func firstByte(in *bufio.Reader) byte {
	for {
		head, err := in.Peek(1)
		if err != nil {
			return 0
		}
		if bytes.IndexByte([]byte(" \t\r\n\xef\xbb\xbf"), head[0]) < 0 {
			return head[0]
		}
		_, _ = in.Discard(1)
	}
}

func jsonValues(in io.Reader) func() ([]byte, error) {
	event := text.LimitSize(in, anEvent, maxEvent)
	decoder := json.NewDecoder(event)
	var value json.RawMessage
	return func() ([]byte, error) {
		event.Renew()
		err := decoder.Decode(&value)
		return value, err
	}
}

// serverEvents yields the data of each event. Every API names an event's type
// in its data as well, so the other fields are skipped.
func serverEvents(in io.Reader) func() ([]byte, error) {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxEvent)
	var data []byte
	return func() ([]byte, error) {
		data = data[:0]
		for len(data) <= maxEvent && lines.Scan() {
			field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
			switch {
			case len(lines.Bytes()) == 0 && len(data) > 0:
				return data[:len(data)-1], nil
			case string(field) == "data" && len(bytes.TrimSpace(value)) > 0:
				data = append(append(data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
			case string(field) == "error": // llama.cpp's own field
				return fmt.Appendf(nil, `{"error":%s}`, value), nil
			}
		}
		if err := lines.Err(); len(data) > maxEvent || errors.Is(err, bufio.ErrTooLong) {
			return nil, text.Oversize{Name: anEvent, Limit: maxEvent}
		} else if err != nil {
			return nil, err
		}
		if len(data) == 0 {
			return nil, io.EOF
		}
		return data[:len(data)-1], nil
	}
}

// Decode reads one event. An event that can't be read may have held part of the
// answer, so it is an error and is not skipped.
func Decode(data []byte, event any) error {
	if err := text.CheckValues(data); err != nil {
		return &model.Failure{Message: anEvent + " " + err.Error(), Final: true}
	}
	if err := json.Unmarshal(data, event); err != nil {
		return fmt.Errorf("the stream holds an event that can't be read: %w", err)
	}
	return nil
}
