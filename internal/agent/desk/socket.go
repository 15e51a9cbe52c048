package desk

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	keyLength = len(keyPrefix) + 32
	// A client has keyTime to send its key, and is then told welcome.
	keyTime, welcome = 5 * time.Second, "+"
	// maxClients is how many connections a turn takes at once, and maxSockets a listener.
	maxClients, maxSockets = 16, 4096
	// maxMessage is the size in bytes of the longest request.
	maxMessage = 2 << 20
)

// serve answers on a listener until stop, which waits for its connections.
func (h *Hall) serve(listener net.Listener) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	room := make(chan struct{}, maxSockets)
	var work sync.WaitGroup
	work.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			room <- struct{}{}
			work.Go(func() {
				defer func() { <-room }()
				hangUp := func() { _ = conn.Close() }
				defer context.AfterFunc(ctx, hangUp)()
				defer hangUp()
				h.converse(ctx, conn)
			})
		}
	})
	return func() {
		cancel()
		_ = listener.Close() // Its owner may have closed it.
		work.Wait()
	}
}

// converse speaks MCP to a client that has the key of a turn under way. The connection
// outlasts that turn, and each call goes to the turn of its time.
func (h *Hall) converse(ctx context.Context, conn net.Conn) {
	key := make([]byte, keyLength)
	_ = conn.SetReadDeadline(time.Now().Add(keyTime)) // It fails only if the read will.
	if _, err := io.ReadFull(conn, key); err != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	first := h.enter(string(key))
	if first == nil {
		return
	}
	first.calls.Done()
	defer first.clients.Add(-1)
	if first.clients.Add(1) > maxClients {
		return
	}
	server := NewServer("1", first.Instructions)
	for _, t := range first.Tools() {
		server.AddTool(t.Tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			now := h.enter(string(key))
			if now == nil {
				return refusal("Reeve's tools work only during the agent's turn."), nil
			}
			defer now.calls.Done()
			return now.use(ctx, now.find(t.Name), request.Params.Arguments), nil
		})
	}
	if _, err := io.WriteString(conn, welcome); err == nil {
		_ = server.Run(ctx, &mcp.IOTransport{Reader: conn, Writer: conn, MaxLineLength: maxMessage}) // A client may go as it likes.
	}
}

// NewServer returns an MCP server that is to have Reeve's tools.
func NewServer(version, instructions string) *mcp.Server {
	return mcp.NewServer(&mcp.Implementation{Name: Name, Version: version}, &mcp.ServerOptions{
		Instructions: instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
}

func refusal(why string) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: why}}}
}
