package sandbox

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	maxMessage = 2 * MaxScript
	// patience is how long either side waits for the other, or for killed
	// processes to go, before it gives up.
	patience = 10 * time.Second
)

// A verb says what a message asks or reports.
type verb string

const (
	verbConfine  verb = "confine"
	verbReady    verb = "ready"    // carries the listeners for Loopback, then the proxy's
	verbRetire   verb = "retire"   // to go as soon as no process is left
	verbRetiring verb = "retiring" // with Code 1 while some are
	verbStart    verb = "start"    // carries the command's input and output
	verbStarted  verb = "started"
	verbStop     verb = "stop"
	verbStopped  verb = "stopped"
	verbDial     verb = "dial"    // to the port in Code
	verbDialled  verb = "dialled" // carries the connection
	verbFreeze   verb = "freeze"
	verbThaw     verb = "thaw"
	verbSwitched verb = "switched" // answers both
	verbFound    verb = "found"    // settings in a subfolder, at Dir, that are the person's
	verbSurveyed verb = "surveyed" // all of those are told, as many folders down as Code
	verbExited   verb = "exited"
	verbLeaving  verb = "leaving" // carries the last of what was undone
)

// A message passes between Reeve and the supervisor, about one command. Script
// and Dir are bytes because JSON would mend invalid UTF-8 in a string.
type message struct {
	Verb   verb
	ID     int
	Script []byte   `json:",omitempty"`
	Dir    []byte   `json:",omitempty"`
	Code   int      `json:",omitempty"`
	Error  string   `json:",omitempty"`
	Env    []string `json:",omitempty"`
	// Terminal says that a command's input is one, and is to control it.
	Terminal bool `json:",omitempty"`
	// Undone lists the guarded paths that were changed, and put back.
	Undone      []string     `json:",omitempty"`
	Confinement *confinement `json:",omitempty"`

	fds []int
}

// A wire is one end of the socket. Each message is its length, to which any
// descriptors are attached, and then JSON.
type wire struct {
	conn    *net.UnixConn
	sending sync.Mutex
}

// socketPair makes two connected sockets that no child inherits by accident.
func socketPair() (a, b *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// newWire takes over socket.
func newWire(socket *os.File) (*wire, error) {
	defer closeAll(socket)
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	unix, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, fmt.Errorf("got a %T in place of a Unix socket", conn)
	}
	return &wire{conn: unix}, nil
}

func (w *wire) send(m message) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	var rights []byte
	if len(m.fds) > 0 {
		rights = syscall.UnixRights(m.fds...)
	}
	w.sending.Lock()
	defer w.sending.Unlock()
	if err := w.conn.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	n, _, err := w.conn.WriteMsgUnix(frame, rights, nil)
	if err == nil && n < len(frame) {
		_, err = w.conn.Write(frame[n:])
	}
	return err
}

func (w *wire) receive() (m message, err error) {
	var header [4]byte
	control := make([]byte, syscall.CmsgSpace((1+MaxLoopback)*4))
	n, controlSize, _, _, err := w.conn.ReadMsgUnix(header[:], control)
	if err != nil {
		return m, err
	}
	if parts, err := syscall.ParseSocketControlMessage(control[:controlSize]); err == nil && len(parts) == 1 {
		m.fds, _ = syscall.ParseUnixRights(&parts[0]) // Whoever needs them counts them.
	}
	if _, err := io.ReadFull(w.conn, header[n:]); err != nil {
		return m, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxMessage {
		return m, fmt.Errorf("a message of %d bytes is too long", size)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(w.conn, body); err != nil {
		return m, err
	}
	err = json.Unmarshal(body, &m)
	return m, err
}

// closeAll closes pipes and sockets, for which closing can lose nothing. A nil
// or closed file is skipped.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
