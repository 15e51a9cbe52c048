package desk

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The socket speaks streamable HTTP, with the key as a bearer token. After a CONNECT it
// speaks as a server on stdio does.
const (
	welcome = "HTTP/1.1 200 OK\r\n\r\n"
	// A client has requestTime to send a request, of at most maxMessage bytes.
	requestTime, maxMessage = 10 * time.Second, 2 << 20
	// maxClients is how many connections a turn takes at once, and maxSockets a listener.
	maxClients, maxSockets = 16, 4096
)

// serve answers on a listener until stop, which waits for its connections.
func (h *Hall) serve(listener net.Listener) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	room := make(chan struct{}, maxSockets)
	var work sync.WaitGroup
	leave := func() {
		<-room
		work.Done()
	}
	server := &http.Server{
		ReadTimeout: requestTime, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
		Handler:     http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.answer(ctx, w, r, leave) }),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				room <- struct{}{}
				work.Add(1)
			case http.StateClosed:
				leave()
			default:
			}
		},
	}
	work.Go(func() { _ = server.Serve(listener) }) // It ends when the listener is closed.
	return func() {
		cancel()
		_ = server.Close()
		work.Wait()
	}
}

// answer serves a client that has the key of a turn under way. If it takes the
// connection over, it calls leave at the end of that.
func (h *Hall) answer(ctx context.Context, w http.ResponseWriter, r *http.Request, leave func()) {
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	t := h.enter(key)
	if t == nil {
		http.Error(w, closed, http.StatusForbidden)
		return
	}
	t.calls.Done()
	defer t.clients.Add(-1)
	if t.clients.Add(1) > maxClients {
		http.Error(w, "The agent has too many connections.", http.StatusTooManyRequests)
		return
	}
	server := h.serverFor(t.Desk)
	if r.Method != http.MethodConnect {
		options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxMessage}
		mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options).ServeHTTP(w, r)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer leave()
	hangUp := func() { _ = conn.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	defer hangUp()
	if _, err := io.WriteString(conn, welcome); err == nil {
		_ = server.Run(ctx, &mcp.IOTransport{Reader: conn, Writer: conn, MaxLineLength: maxMessage}) // A client may go as it likes.
	}
}

const closed = "Reeve's tools work only during the agent's turn."

// serverFor may outlast a turn, so each call goes to the turn of its time.
func (h *Hall) serverFor(d *Desk) *mcp.Server {
	server := NewServer("1", d.Instructions)
	for _, t := range d.Tools() {
		server.AddTool(t.Tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			now := h.enter(d.key)
			if now == nil {
				return refusal(closed), nil
			}
			defer now.calls.Done()
			return now.use(ctx, t, request.Params.Arguments), nil
		})
	}
	return server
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
