package external

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"reeve/internal/platform/text"
)

// MaxLine is the size in bytes of the longest message that an agent may send.
const MaxLine = 64 << 20

// A message is a JSON-RPC request, notification or response.
type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

func (m message) isRequest() bool { return m.Method != "" && m.ID != nil && string(m.ID) != "null" }

// A lineReader finds the messages among whatever else an agent prints.
type lineReader struct {
	from  *bufio.Reader
	limit int
	// noise is the start of the last line that was no message.
	noise string
}

func newLineReader(from io.Reader, limit int) *lineReader {
	return &lineReader{from: bufio.NewReaderSize(from, 64<<10), limit: limit}
}

func (r *lineReader) next() (message, error) {
	for {
		line, err := r.line()
		if m, ok := parseMessage(line); ok {
			if err := text.CheckValues(line); err != nil {
				return message{}, fmt.Errorf("it sent a message that %w", err)
			}
			return m, nil
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			r.noise = string(line[:min(len(line), 4<<10)])
		}
		if err != nil {
			return message{}, err
		}
	}
}

// line fails on one that is too long: to skip it could leave both sides waiting.
func (r *lineReader) line() (line []byte, err error) {
	for {
		piece, err := r.from.ReadSlice('\n')
		if len(line)+len(piece) > r.limit {
			return nil, fmt.Errorf("it sent a line of over %d MiB", r.limit>>20)
		}
		if line = append(line, piece...); !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func parseMessage(line []byte) (m message, ok bool) {
	if json.Unmarshal(line, &m) != nil {
		// A progress mark with no line end of its own runs into the next message.
		at := bytes.Index(line, []byte(`{"jsonrpc"`))
		if m = (message{}); at <= 0 || json.Unmarshal(line[at:], &m) != nil {
			return m, false
		}
	}
	return m, m.Version == "2.0" && (m.Method != "" || m.ID != nil)
}
