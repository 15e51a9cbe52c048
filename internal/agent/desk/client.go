package desk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/platform/hint"
)

// A Line is an agent's connection to its desk.
type Line struct{ conn *net.TCPConn }

// Dial connects to the desk that Variable names. The line ends with ctx.
func Dial(ctx context.Context, location string) (Line, error) {
	where, key, _ := strings.Cut(location, "/")
	address, err := netip.ParseAddrPort(where)
	if err != nil || !address.Addr().IsLoopback() || !strings.HasPrefix(key, keyPrefix) {
		return Line{}, hint.With(hint.Invalidf("%s names no socket of Reeve's", Variable), "Reeve sets it for the agents that it runs.")
	}
	conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(address))
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		err = knock(conn, key)
	}
	if err != nil {
		return Line{}, hint.With(fmt.Errorf("the socket in %s can't be used: %w", Variable, err), "It is open only to an agent, during its turn.")
	}
	return Line{conn}, nil
}

func knock(conn *net.TCPConn, key string) error {
	_, errKey := fmt.Fprintf(conn, "CONNECT /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", key)
	answer := make([]byte, len(welcome))
	if _, err := io.ReadFull(conn, answer); err != nil || string(answer) == welcome {
		return cmp.Or(errKey, err)
	}
	return errors.New("it refuses this key")
}

// Bridge passes a client's messages to the desk and back, until the desk hangs up. It
// does so once in has ended.
func (l Line) Bridge(in io.Reader, out io.Writer) error {
	go func() { // A read of stdin can't be called off, so this ends with the process.
		_, _ = io.Copy(l.conn, in)
		_ = l.conn.CloseWrite()
	}()
	_, err := io.Copy(out, l.conn)
	return err
}

// Call uses one tool, and returns what it says. That is the line's last use.
func (l Line) Call(ctx context.Context, name string, arguments json.RawMessage) (string, error) {
	client, err := mcp.NewClient(&mcp.Implementation{Name: Name}, nil).Connect(ctx, &mcp.IOTransport{Reader: l.conn, Writer: l.conn}, nil)
	if err != nil {
		return "", err
	}
	defer func() { _ = client.Close() }()
	answer, err := client.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	switch {
	case err != nil:
		return "", err
	case answer.IsError:
		return "", errors.New(Words(answer))
	}
	return Words(answer), nil
}
