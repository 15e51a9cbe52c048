// Pictures makes the README's pictures again, from `reeve demo --web`, the terminal
// app and a real Chromium. Run it from the root of the repository: go run ./docs/pictures
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/chromedp/chromedp"

	"reeve/e2e/browser"
)

func main() {
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintln(os.Stderr, "pictures:", cause)
			os.Exit(1)
		}
	}()
	dir, err := os.MkdirTemp("", "reeve-pictures-")
	check(err)
	defer func() { _ = os.RemoveAll(dir) }()
	check(exec.Command("go", "build", "-o", dir, ".").Run())
	tab := browser.Open(context.Background(), check)
	defer tab.Close()
	browser.Run(tab, chromedp.EmulateViewport(1280, 720, chromedp.EmulateScale(1.5)))

	demo := exec.Command(filepath.Join(dir, "reeve"), "demo", "--web", "--json", "--listen", "127.0.0.1:0")
	demo.Env = append(os.Environ(), "TMPDIR="+dir, "REEVE_LOCAL_SERVERS=none")
	out, err := demo.StdoutPipe()
	check(err)
	check(demo.Start())
	defer func() { _, _ = demo.Process.Signal(syscall.SIGTERM), demo.Wait() }()
	var served struct{ URL, Link string }
	check(json.NewDecoder(out).Decode(&served))

	tab.Go(served.Link)
	for _, state := range []string{"landed", "waiting", "running"} {
		tab.See("main [data-icon="+state+"]", "")
	}
	save(tab, "board")

	tab.Go(served.URL + "/tasks/t6/changes")
	tab.See("button", "Land")
	tab.Click(".diff-file [data-viewed]", "")
	tab.See(".remark", "minor")
	save(tab, "review")

	terminal(tab, dir)
}

func save(tab *browser.Tab, name string) {
	check(os.WriteFile(filepath.Join("docs", "pictures", name+".png"), tab.Picture(), 0o644))
}

// check stops at an error, in a way that lets the browser and the demo be ended.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
