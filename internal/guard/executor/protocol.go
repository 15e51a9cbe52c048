package executor

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/mux"
	"reeve/internal/platform/text"
)

const (
	// outpostFlag makes this program an outpost, in the folder that follows.
	outpostFlag = "--outpost"
	// greeting is the outpost's first line. Its number changes with the messages.
	greeting = "reeve-outpost 1"
	// maxConnections is how many of the commands' connections are carried at once.
	maxConnections = mux.MaxStreams / 2
	// maxSaid bounds what is repeated of the far side's words.
	maxSaid = 2000
)

// A verb says what a stream is for. It starts with a request, and a reply to that.
type verb string

const (
	verbHello  verb = "hello"
	verbLay    verb = "lay"    // out the Folders, and no others
	verbList   verb = "list"   // the Folders, one after another
	verbPush   verb = "push"   // their changes; a second reply follows
	verbPull   verb = "pull"   // likewise
	verbStart  verb = "start"  // is followed by nudges one way, and news the other
	verbInput  verb = "input"  // of the command ID
	verbOutput verb = "output" // likewise
	verbStop   verb = "stop"   // likewise
	verbDial   verb = "dial"   // the port ID
	verbFreeze verb = "freeze"
	verbThaw   verb = "thaw"
	verbEnd    verb = "end" // every command

	// The outpost opens these.
	verbProxy   verb = "proxy"   // is to serve the listener ID, at Address, while the stream lasts
	verbForward verb = "forward" // likewise, for a port of Reeve's loopback
	verbAccept  verb = "accept"  // carries a connection to the listener ID
)

type request struct {
	Verb    verb
	ID      int            `json:",omitempty"`
	Address netip.AddrPort `json:",omitzero"`
	Hello   *hello         `json:",omitempty"`
	Folders []place        `json:",omitempty"`
	Start   *start         `json:",omitempty"`
}

type reply struct {
	Error  string   `json:",omitempty"`
	Env    []string `json:",omitempty"`
	Undone []string `json:",omitempty"`
	Far    *far     `json:",omitempty"`
}

// A hello says what the outpost is for.
type hello struct {
	// Identity is the home's, and Pool names the copies that may be used again. With none, no command runs.
	Identity, Pool string
	// Level is the sandbox that is wanted: "" is the best there is.
	Level sandbox.Level
	// Proxy and Loopback are what the commands can reach.
	Proxy    bool
	Loopback []netip.AddrPort
	Sweep    *sweep
}

type sweep struct{ All, DryRun bool }

// A far is what the outpost says of itself.
type far struct {
	System, Home, Program string
	// Files has the copies.
	Files   string
	Support sandbox.Support
	Swept   []string
}

// A place is the copy of one folder, by its name in far.Files.
type place struct {
	Name string
	// KnownOnly keeps new files there, and Passing has the copy deleted when the link ends.
	KnownOnly, Passing bool
}

// A start is a command, in the far side's paths. Script and Dir are bytes because JSON would mend invalid UTF-8.
type start struct {
	Script, Dir []byte
	Input       sandbox.Input
	Stdout      bool
	Outside     bool
	Bounds      sandbox.Bounds
	// Set may name the far side's own variables, and Env is as it is. Path goes before PATH. The first command's count.
	Set, Env, Path []string
}

// A nudge tells a command with late input to wait for it.
type nudge struct{}

// news is a command's output, or how its shell ended.
type news struct {
	Output []byte          `json:",omitempty"`
	Ending *sandbox.Ending `json:",omitempty"`
	Error  string          `json:",omitempty"`
}

// ask opens a stream, and returns it with the reply. It is to be closed unless there is an error.
func ask(link *mux.Link, q request) (*mux.Stream, reply, error) {
	s, err := link.Open()
	if err != nil {
		return nil, reply{}, err
	}
	var r reply
	if err = s.Send(q); err == nil {
		r, err = answerOf(s)
	}
	if err != nil {
		s.Close()
	}
	return s, r, err
}

func answerOf(s *mux.Stream) (reply, error) {
	r, err := mux.Receive[reply](s)
	if r.Error != "" {
		err = said(r.Error)
	}
	return r, err
}

// said makes an error of the other side's words.
func said(words string) error { return errors.New(text.Shorten(text.Clean(words), maxSaid)) }

func answer(s *mux.Stream, r reply, err error) {
	if err != nil {
		r.Error = err.Error()
	}
	_ = s.Send(r) // Whoever asked learns of a broken link by itself.
}

// join carries a connection over a stream, until both have said all or the link ends.
func join(link *mux.Link, s *mux.Stream, conn net.Conn) {
	var pumps sync.WaitGroup
	pumps.Go(func() {
		if _, err := io.Copy(s, conn); err != nil || s.CloseWrite() != nil {
			s.Close()
		}
	})
	pumps.Go(func() {
		_, err := io.Copy(conn, s)
		if half, ok := conn.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			_ = conn.Close()
		}
	})
	both := make(chan struct{})
	go func() { // It is waited for below.
		defer close(both)
		pumps.Wait()
	}()
	select {
	case <-both:
	case <-link.Done():
	}
	_ = conn.Close()
	<-both
}

// connectedPair returns two ends of a connection that has deadlines, and can be half closed.
func connectedPair() (ends [2]net.Conn, err error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	if syscall.ForkLock.RUnlock(); err != nil {
		return ends, err
	}
	for i, fd := range fds {
		socket := os.NewFile(uintptr(fd), "socket")
		var failed error
		ends[i], failed = net.FileConn(socket)
		err = errors.Join(err, failed, socket.Close())
	}
	for _, end := range ends {
		if err != nil && end != nil {
			_ = end.Close()
		}
	}
	return ends, err
}
