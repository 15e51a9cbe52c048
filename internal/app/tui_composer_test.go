package app_test

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"slices"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

func TestTheComposerSendsLinesPastesFilesAndWhatAnEditorWrote(t *testing.T) {
	w := newWorld(t, byPrompt(nil))
	w.write("src/date_parser.go", "package src\n")
	var picture bytes.Buffer
	w.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	w.write("my shot.png", picture.String())
	w.write(w.home+"-bin/wl-paste", "#!/bin/sh\ncat 'my shot.png'\n")
	w.sh("chmod +x " + w.home + "-bin/wl-paste")
	w.env = append(w.env, "EDITOR=printf ' and\\r\\nfrom the editor\\r\\n' >>", "PATH="+w.home+"-bin:"+os.Getenv("PATH"))
	s := w.sit()
	turn := func(n int) modeltest.Request {
		s.seeTimes(n, "· completed")
		return w.lastAsked()
	}

	log := strings.Repeat("a\tline of the log\n", 200)
	s.press(`one\`, enter, "two", "\n", pasted(strings.ReplaceAll(log, "\n", "\r")), " in @dpars")
	s.see("[paste 1: 200 lines]", "▸ src/date_parser.go")
	s.press(tab, enter)
	w.contains("the first message", turn(1).LastText(), "one\ntwo\n"+log+" in @src/date_parser.go")

	s.press("Look ", pasted(strings.ReplaceAll(w.path("my shot.png"), " ", `\ `)), ctrlV)
	s.see("my shot.png]", "clipboard.png]")
	s.press(enter)
	parts := turn(2).Messages[2].Parts
	if images := len(slices.DeleteFunc(slices.Clone(parts), func(p model.Part) bool { return p.Kind != model.ImagePart })); images != 2 {
		t.Errorf("%d images in %+v", images, parts)
	}

	s.press("!echo told $((6*7))", enter)
	s.see("told 42", "goes with this message")
	s.press("!!echo private $((6*9))", enter)
	s.see("private 54")
	s.press("Begun", ctrlG)
	s.see("  from the editor")
	s.press(enter)
	if said := turn(3).LastText(); !strings.HasPrefix(said, "Begun and\nfrom the editor") || !strings.Contains(said, "told 42") || strings.Contains(said, "private") {
		t.Errorf("the third message is %q", said)
	}
	s.quit()
}

func TestHistoryOutlivesTheAppAndHoldsNoSecret(t *testing.T) {
	const key = "sk-ant-api03-abcdefghijklmnopqrstuvwxyz0123456789"
	w := newWorld(t, byPrompt(nil))
	w.run(0, "Mend the parser with "+key)
	w.run(0, "Describe the lexer")
	s := w.sit()
	// A change of mode waits for the history, which is read after the first frame.
	s.press(shiftTab)
	s.see("plan mode")
	s.press("unsent", ctrlR, "parser")
	s.see("Search what you have typed", "▸ Mend")
	s.press(enter)
	s.see("› Mend the parser with")
	s.press(up)
	s.see("› unsent")
	s.press(up)
	s.see("› Describe the lexer")
	if strings.Contains(s.Raw(), key) {
		t.Error("the history has the key")
	}
	s.quit()
}

func TestCommandsChangeTheSessionAndReachTheOperations(t *testing.T) {
	w := newWorld(t, byPrompt(map[string][]modeltest.Reply{"Make it": {bash("touch made"), say("Made.")}, "why not": {say("An aside.")}}))
	w.write(w.home+"/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies up\n---\nSweep the floor.\n")
	w.write(w.home+"/agents/echo.yaml", "driver: script\ncommand: echo from the script\n")
	s := w.sit()
	s.press(shiftTab)
	s.see("plan mode")
	s.press(shiftTab, "/mode", enter)
	s.see("ask mode", "What may the agent do unasked?")
	s.press(up, up, enter, "/model", enter)
	s.see("Which model?")
	s.press("compat/other", enter, "Make it", enter)
	s.see("Made.", "· completed")
	if got := query[[]op.Session](w, "session", "list")[0]; got.Mode != "full" || w.lastAsked().Model != "other" {
		t.Errorf("model %s in %+v", w.lastAsked().Model, got)
	}

	for _, c := range [][2]string{
		{"/verify test -e made", "✓ verified"}, {"/context", "Tokens by kind"}, {"/usage", "CACHE HITS"}, {"/btw why not", "┆ An aside."},
		{"/compact", "compact."}, {"/rename The maker", "Renamed to"}, {"/export out.md", "Saved out.md"}, {"/export out.md", "is there already"},
		{"/mcp", "No MCP server"}, {"/fork", "Forked from"}, {"/new", "New conversation"}, {"/feedback bundle.zip", "Nothing was sent"},
		{"/memory Tests need sh", "Remember: Tests need sh"}, {"", "Remembered"}, {"/skills", "Tidies up"}, {"", "› /tidy"}, {"", "Noted."},
		{"/agent echo", "echo ·"}, {"/rewnd", "Did you mean /rewind?"},
	} {
		s.press(c[0], enter)
		if s.see(c[1]); c[1] == "Noted." {
			w.contains("the skill's message", w.lastAsked().LastText(), "Sweep the floor.")
			s.seeTimes(2, "· completed")
		}
	}
	w.contains("the export", w.read("out.md"), "Make it")
	w.contains("the bundle", w.read("bundle.zip"), "PK")
	w.contains("the notes", w.sh("reeve memory list"), "Tests need sh")

	s.press(ctrlU, "Hello", enter)
	s.see("from the script")
	s.seeTimes(3, "· completed")
	s.press("/resume", enter)
	s.see("Which conversation?", "/tidy")
	s.press("maker")
	s.see("▸ The maker")
	s.press(enter)
	s.seeTimes(2, "── The maker")
	s.quit()
}

func TestAFirstRunReachesAPromptInThreeSteps(t *testing.T) {
	const key = "sk-ant-api03-abcdefghijklmnopqrstuvwxyz0123456789"
	w := newWorld(t, byPrompt(nil))
	w.write(w.home+"/config.yaml", "permissions: {mode: full}\n")
	w.write(".reeve/config.yaml", "verify: [make lint]\n")
	w.env = append(w.env, "ANTHROPIC_BASE_URL="+w.url, "OPENAI_API_KEY=sk-found-in-the-environment-0123456789")
	s := w.sit()
	s.see("Who should do the work?", "with the key in your environment", "Enter an Anthropic key", dialogReady)
	// From the end, since any agents that are installed come first.
	s.press(up, up, up)
	s.see("▸ Enter an Anthropic key")
	s.press(enter, pasted(key), enter)
	s.see("works, and is saved", "Trust them?", "make lint", dialogReady)
	s.press(down, enter)
	s.see("Trusted:", idlePrompt)
	s.quit()

	if settings := w.read(w.home + "/config.yaml"); !strings.Contains(settings, "model: anthropic/") || strings.Contains(s.Raw()+settings, key) {
		t.Errorf("the settings are %q", settings)
	}
	again := w.sit()
	again.press("/trust", enter)
	again.see("settings are trusted", idlePrompt)
	again.quit()
}
