// Package messengertest fakes chat services at the wire, on loopback. Each fake refuses what
// its service's API would, and fails the test for a post that could mention or unfurl.
package messengertest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/coder/websocket"

	"reeve/internal/platform/config"
	"reeve/internal/work/messenger"
)

// The fakes' secrets, the bot's own id, and that of the room which everyone is in.
const (
	Token    = "7001:the-bots-own-words"
	AppToken = "the-apps-own-words"
	Bot      = "7001"
	Shared   = "500"
)

// patience only turns a hang into a failure that says what was posted.
const patience = 2 * time.Minute

type object = map[string]any

// A Post is a message at the service.
type Post struct {
	ID string
	messenger.Place
	// Text has its title and its link too.
	Text    string
	Buttons []messenger.Button
	File    messenger.File
	Edited  bool

	byBot bool
	// wire is how history gives it.
	wire object
}

// An Input is what a person does.
type Input struct {
	User string
	// Place is the person's direct chat, unless it is set.
	messenger.Place
	Text    string
	Mention bool
	ReplyTo string
	File    messenger.File

	id, pressed string
	on          Post
}

// A Fault is what becomes of the next post.
type Fault int

// The faults.
const (
	Limit  Fault = iota + 1 // it is refused for a second
	Refuse                  // it is refused for good
	Fail                    // the service fails before it is posted
	Lose                    // it is posted, and then the service fails
	Hang                    // it is posted, and there is never an answer
)

// A Fake is one service.
type Fake struct {
	Kind, URL string
	// Reeve is the address that a webhook delivers to.
	Reeve string

	t       testing.TB
	mu      sync.Mutex
	changed chan struct{}
	lastID  int64
	posts   []Post
	faults  []Fault
	files   map[string]messenger.File
	threads map[string]string
	// frames are all that there has been to deliver, and acked counts those that Reeve has acknowledged.
	frames      []object
	last        Input
	acked       int
	connections []context.CancelFunc
	open        int
	limited     time.Time
	ended       bool
}

// New starts a fake of a kind.
func New(t testing.TB, kind string) *Fake {
	f := &Fake{Kind: kind, t: t, changed: make(chan struct{}), files: map[string]messenger.File{}, threads: map[string]string{}}
	f.lastID = (time.Now().UnixMilli() - 1420070400000) << 22
	if kind != config.Discord {
		f.lastID = 1000
	}
	mux := http.NewServeMux()
	map[string]func(*http.ServeMux){config.Slack: f.slack, config.Telegram: f.telegram, config.Discord: f.discord, config.Ntfy: f.ntfy, config.Webhook: f.webhook}[kind](mux)
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		f.Drop()
		server.CloseClientConnections()
		server.Close()
	})
	f.URL = server.URL
	return f
}

// Settings returns the keys of a channel that leads to the fake, and Env the variables that they name.
func (f *Fake) Settings() string {
	return fmt.Sprintf("kind: %s, base_url: %q, %s", f.Kind, f.URL, map[string]string{
		config.Slack: "token_env: BOT, app_token_env: APP", config.Telegram: "token_env: BOT", config.Discord: "token_env: BOT",
		config.Ntfy: "token_env: BOT, to: news", config.Webhook: "secret_env: BOT",
	}[f.Kind])
}

// Env is for Settings.
func Env() []string { return []string{"BOT=" + Token, "APP=" + AppToken} }

func (f *Fake) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	close(f.changed)
	f.changed = make(chan struct{})
}

// until calls ready, under the lock, after each change.
func (f *Fake) until(ctx context.Context, ready func() bool) bool {
	for {
		f.mu.Lock()
		so, changed := ready(), f.changed
		f.mu.Unlock()
		if so {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (f *Fake) await(what string, ready func() bool) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	if !f.until(ctx, ready) {
		f.t.Fatalf("%s never saw %s. It has:\n%s", f.Kind, what, f.Transcript())
	}
}

func (f *Fake) newID() string {
	if f.lastID++; f.Kind == config.Slack {
		return fmt.Sprintf("%d.%06d", time.Now().Unix(), f.lastID)
	}
	return strconv.FormatInt(f.lastID, 10)
}

// Posts returns the bot's.
func (f *Fake) Posts() (posts []Post) {
	f.with(func() { posts = slices.DeleteFunc(slices.Clone(f.posts), func(p Post) bool { return !p.byBot }) })
	return posts
}

// Transcript is their text.
func (f *Fake) Transcript() (all string) {
	for _, p := range f.Posts() {
		all += fmt.Sprintln(p.Text, p.File.Name, string(p.File.Content))
	}
	return all
}

// Await returns the bot's first post with all these words in its text, or in the name of its file.
func (f *Fake) Await(words ...string) (found Post) {
	f.t.Helper()
	f.await(fmt.Sprintf("%q", words), func() bool {
		for _, found = range f.posts {
			if found.byBot && !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(found.Text+found.File.Name, w) }) {
				return true
			}
		}
		return false
	})
	return found
}

// Connected waits until so many connections are open.
func (f *Fake) Connected(n int) {
	f.t.Helper()
	f.await(fmt.Sprint(n, " connections"), func() bool { return f.open == n })
}

// Drop cuts every connection.
func (f *Fake) Drop() {
	f.with(func() {
		for _, cut := range f.connections {
			cut()
		}
	})
}

// Next has the next posts meet these faults.
func (f *Fake) Next(faults ...Fault) { f.with(func() { f.faults = append(f.faults, faults...) }) }

// Chatter has other people say so much that history takes several pages.
func (f *Fake) Chatter(at messenger.Place, n int) {
	f.with(func() {
		for range n {
			id := f.newID()
			f.posts = append(f.posts, Post{ID: id, Place: at, wire: object{"id": id, "ts": id, "author": object{"id": "9"}, "content": "hm", "text": "hm"}})
		}
	})
}

// Say delivers a message, and returns where its conversation goes on once Reeve has acknowledged it.
func (f *Fake) Say(in Input) messenger.Place {
	f.t.Helper()
	at := f.Queue(in)
	f.Acknowledged()
	return at
}

// Queue is Say without the wait.
func (f *Fake) Queue(in Input) messenger.Place {
	f.with(func() {
		if in.id = f.newID(); in.Room == "" && f.Kind != config.Webhook {
			in.Room = in.User
		}
		f.files[in.id], f.last = in.File, in
	})
	f.Repeat()
	if in.Thread == "" && (f.Kind == config.Slack || f.Kind == config.Discord && in.Room == Shared) {
		in.Thread = in.id
	}
	return in.Place
}

// Repeat delivers the last input again.
func (f *Fake) Repeat() {
	if f.Kind == config.Webhook {
		f.deliver(f.last)
		return
	}
	frames := map[string]func(Input) []object{config.Slack: f.slackFrames, config.Telegram: f.telegramFrames, config.Discord: f.discordFrames}[f.Kind]
	f.with(func() { f.frames = append(f.frames, frames(f.last)...) })
}

// Acknowledged waits until all input is.
func (f *Fake) Acknowledged() {
	f.t.Helper()
	f.await("an acknowledgement", func() bool { return f.acked == len(f.frames) })
}

// Press presses a post's button. A label that it lacks is sent as the value, as a client of one's own could.
func (f *Fake) Press(user string, p Post, label string) {
	f.t.Helper()
	if i := slices.IndexFunc(p.Buttons, func(b messenger.Button) bool { return b.Label == label }); i >= 0 {
		label = p.Buttons[i].Value
	}
	f.Say(Input{User: user, Place: p.Place, pressed: label, on: p})
}

// accept posts or edits, unless a fault is due. It returns false once it has answered with
// one, by the service's own way to refuse.
func (f *Fake) accept(r *http.Request, p *Post, edits string, refuse func(status int)) bool {
	var fault Fault
	status := http.StatusOK
	f.with(func() {
		if time.Now().Before(f.limited) {
			f.t.Errorf("%s was called again within its Retry-After", f.Kind)
		}
		if len(f.faults) > 0 {
			fault, f.faults = f.faults[0], f.faults[1:]
		}
		i := slices.IndexFunc(f.posts, func(old Post) bool { return old.ID == edits })
		switch p.byBot = true; {
		case fault == Limit:
			status, f.limited = http.StatusTooManyRequests, time.Now().Add(time.Second)
		case fault == Refuse:
			status = http.StatusForbidden
		case fault == Fail:
			status = http.StatusBadGateway
		case edits != "" && i < 0:
			status = http.StatusBadRequest
		case edits != "":
			p.ID, f.posts[i].Text, f.posts[i].Buttons, f.posts[i].Edited = edits, p.Text, p.Buttons, true
		default:
			if p.ID == "" {
				p.ID = f.newID()
			}
			f.posts = append(f.posts, *p)
		}
	})
	switch fault {
	case Hang:
		<-r.Context().Done()
		return false
	case Lose:
		status = http.StatusBadGateway
	}
	if status != http.StatusOK {
		refuse(status)
	}
	return status == http.StatusOK
}

// history returns what has been posted at a place, oldest first.
func (f *Fake) history(at messenger.Place) (all []Post) {
	f.with(func() { all = slices.DeleteFunc(slices.Clone(f.posts), func(p Post) bool { return p.Place != at }) })
	return all
}

// connect counts a connection until done is called. Drop ends its context.
func (f *Fake) connect(r *http.Request) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(r.Context())
	f.with(func() { f.connections, f.open = append(f.connections, cancel), f.open+1 })
	return ctx, func() {
		cancel()
		f.with(func() { f.open-- })
	}
}

// stream sends the frames after so many, and hands over what comes back, until the connection ends.
func (f *Fake) stream(ctx context.Context, conn *websocket.Conn, sent int, send func(i int, frame object), receive func(data []byte)) {
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() {
		defer cancel()
		for _, data, err := conn.Read(ctx); err == nil; _, data, err = conn.Read(ctx) {
			receive(data)
		}
	})
	var frame object
	for ; f.until(ctx, func() bool {
		if sent < len(f.frames) {
			frame = f.frames[sent]
		}
		return sent < len(f.frames)
	}) && ctx.Err() == nil; sent++ {
		send(sent, frame)
	}
}

func (f *Fake) socketURL(path string) string { return "ws" + strings.TrimPrefix(f.URL, "http") + path }

func write(ctx context.Context, conn *websocket.Conn, frame object) {
	data, _ := json.Marshal(frame)
	_ = conn.Write(ctx, websocket.MessageText, data) // The reader meets the same end.
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (f *Fake) check(so bool, problem string, args ...any) {
	if !so {
		f.t.Errorf(f.Kind+": "+problem, args...)
	}
}

// readJSON reads all of the body, so that the request's context ends with its client.
func (f *Fake) readJSON(from io.Reader, into any) {
	data, _ := io.ReadAll(from)
	f.check(json.Unmarshal(data, into) == nil, "this is not what the API takes: %s", data)
}

func (f *Fake) formFile(r *http.Request, field string) (file messenger.File) {
	part, header, err := r.FormFile(field)
	if f.check(err == nil, "there is no file as %s", field); err == nil {
		file.Name = header.Filename
		file.Content, _ = io.ReadAll(part)
	}
	return file
}

func (f *Fake) serveFile(w http.ResponseWriter, r *http.Request) {
	f.with(func() { _, _ = w.Write(f.files[r.PathValue("id")].Content) })
}

func units(s string) []uint16 { return utf16.Encode([]rune(s)) }

func number(s string) int64 {
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}
