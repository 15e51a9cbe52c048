package acp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"reeve/internal/platform/text"
)

const (
	// maxLine is under the 10 MiB at which the SDK closes the connection.
	maxLine = 9 << 20
	// tooLarge is the method that stands in for a request on a longer line.
	tooLarge = "_reeve/too_large"
)

// An input hands the SDK the editor's lines, and in place of one that is too long,
// one that makes the request fail.
type input struct {
	from *bufio.Reader
	// ready closes once there is a connection to answer on.
	ready chan struct{}
	line  []byte
}

func newInput(from io.Reader) *input {
	return &input{from: bufio.NewReader(from), ready: make(chan struct{})}
}

func (in *input) Read(p []byte) (n int, err error) {
	<-in.ready
	if len(in.line) == 0 {
		if in.line, err = in.next(); len(in.line) == 0 {
			return 0, err
		}
	}
	n = copy(p, in.line)
	in.line = in.line[n:]
	return n, nil
}

func (in *input) next() (line []byte, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		if piece, err = in.from.ReadSlice('\n'); len(line) <= maxLine {
			line = append(line, piece...)
		}
	}
	if len(line) > maxLine || text.CheckValues(line) != nil {
		return standIn(line), err
	}
	return line, err
}

// standIn goes by the fields that come before the cut. With no id there is nobody
// to tell, and the line is left blank.
func standIn(start []byte) []byte {
	fields, decoder := map[string]json.RawMessage{}, json.NewDecoder(bytes.NewReader(start))
	for _, err := decoder.Token(); err == nil; {
		var key json.Token
		var value json.RawMessage
		if key, err = decoder.Token(); err == nil {
			err = decoder.Decode(&value)
			fields[fmt.Sprint(key)] = value
		}
	}
	_, isResult := fields["result"]
	switch id := fields["id"]; {
	case id == nil || len(id) > 1<<10:
		return []byte("\n")
	case isResult:
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"its answer is too large"}}`+"\n", id, codeInternal)
	default:
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"method":%q}`+"\n", id, tooLarge)
	}
}

// HandleExtensionMethod implements sdk.ExtensionMethodHandler.
func (*agent) HandleExtensionMethod(_ context.Context, method string, _ json.RawMessage) (any, error) {
	if method != tooLarge {
		return nil, sdk.NewMethodNotFound(method)
	}
	return nil, sdk.NewRequestError(codeInvalid, fmt.Sprintf("the message is larger than %d MiB or %d values\nPut the file in the project, and name it in the prompt.", maxLine>>20, text.MaxValues), nil)
}

// An output is the way to the editor. It can hold an update back until the answer
// that names its session is out, for which the SDK has no means. Editors drop one
// about a session that they have yet to hear of.
type output struct {
	to io.Writer

	mu   sync.Mutex
	held map[sdk.SessionId][]byte
}

// follow sends an update just after the first message that names its session.
func (o *output) follow(n sdk.SessionNotification) error {
	line, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "method": sdk.ClientMethodSessionUpdate, "params": n})
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.held == nil {
		o.held = map[sdk.SessionId][]byte{}
	}
	o.held[n.SessionId] = append(line, '\n')
	return err
}

// Write takes one whole message.
func (o *output) Write(message []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := o.to.Write(message)
	for id, update := range o.held {
		if err == nil && bytes.Contains(message, []byte(id)) {
			delete(o.held, id)
			_, err = o.to.Write(update)
		}
	}
	return n, err
}
