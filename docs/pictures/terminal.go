package main

import (
	"context"
	"fmt"
	"html"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"reeve/e2e/browser"
	"reeve/internal/surface/tui/termtest"
)

const script = `
- text: The rule for centuries is missing.
  calls:
    - name: todo
      arguments: {items: [{content: Mend the leap year rule, status: in_progress}]}
    - {name: read, arguments: {path: date.sh}}
- calls:
    - name: edit
      arguments: {path: date.sh, old_string: "$1 % 100 != 0", new_string: "($1 % 100 != 0 || $1 % 400 == 0)"}
    - name: todo
      arguments: {items: [{content: Mend the leap year rule, status: completed}]}
- text: "A century is now a leap year if **400** divides it, so ` + "`is_leap 2000`" + ` holds."
`

const sample = `git init -q -b main
printf 'is_leap() {\n  [ $(($1 %% 4 == 0 && $1 %% 100 != 0)) = 1 ]\n}\n' > date.sh
printf '. ./date.sh\nis_leap 2000 && ! is_leap 1900\n' > test.sh
git add -A && git -c user.name=Demo -c user.email=demo@example.com commit -qm start`

// terminal has the app take a turn in a terminal emulator, and the browser draw the emulator's screen.
func terminal(tab *browser.Tab, dir string) {
	project := filepath.Join(dir, "calendar")
	check(os.Mkdir(project, 0o700))
	check(os.WriteFile(filepath.Join(dir, "script.yaml"), []byte(script), 0o600))
	setUp := exec.Command("sh", "-ec", sample)
	setUp.Dir = project
	check(setUp.Run())

	app := exec.Command(filepath.Join(dir, "reeve"), "--model", "scripted/"+filepath.Join(dir, "script.yaml"))
	app.Dir, app.Env = project, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "REEVE_HOME=" + filepath.Join(dir, "home"), "TERM=xterm-256color", "REEVE_KEYCHAIN=off"}
	t, err := termtest.Start(app, 104, 34)
	check(err)
	defer t.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, step := range [][2]string{{"", "$0.00"}, {"/verify sh test.sh\rAccept 29 February 2000\r", "✓ verified"}, {"", "Ask, or type"}} {
		check(t.Type(step[0]))
		_, err := t.Await(ctx, func(s termtest.Screen) bool { return strings.Contains(s.Text, step[1]) })
		check(err)
	}

	browser.Run(tab, chromedp.EmulateViewport(930, 690, chromedp.EmulateScale(2)))
	tab.Go("data:text/html;charset=utf-8," + url.PathEscape(`<body style="margin:20px;background:#16181d;color:#d7dae0">`+
		`<pre style="font:14px/19px 'JetBrains Mono',monospace;font-variant-ligatures:none;margin:0">`+asHTML(t.Styled())))
	save(tab, "terminal")
}

// asHTML draws the styles that the app uses, in a dark theme's palette.
func asHTML(styled string) string {
	styles := map[string]string{
		"1": "font-weight:700", "2": "opacity:.6", "3": "font-style:italic",
		"31": "color:#ef6b73", "32": "color:#8fcf7b", "33": "color:#e8c06c", "35": "color:#c792ea", "36": "color:#5fc3d4",
	}
	var current []string
	return "<span>" + regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllStringFunc(html.EscapeString(styled), func(sequence string) string {
		for code := range strings.SplitSeq(strings.Trim(sequence, "\x1b[m"), ";") {
			switch code {
			case "", "0":
				current = nil
			case "22":
				current = append(current, "font-weight:400;opacity:1")
			case "39":
				current = append(current, "color:inherit")
			default:
				current = append(current, styles[code])
			}
		}
		return fmt.Sprintf(`</span><span style="%s">`, strings.Join(current, ";"))
	})
}
