package messenger

import (
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"reeve/internal/platform/config"
)

func FuzzSplitFitsAndLosesNothing(f *testing.F) {
	f.Add("@everyone **hi** <!here>\n```go\nx := \"````\"\n", uint16(300))
	f.Add("🇩🇪👩‍👩‍👧e\u0301", uint16(2000))
	f.Add("~~~\n`\n~~~\n@a", uint16(900))
	visible := func(parts []Part) (all string) {
		return strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) || string(r) == gap {
				return -1
			}
			return r
		}, Message{Parts: parts}.plain())
	}
	mention := regexp.MustCompile(`(^|\s)@\w|@everyone|<@\w|<!`)
	f.Fuzz(func(t *testing.T, words string, times uint16) {
		if !utf8.ValidString(words) || len(words)*int(times) > 100_000 {
			t.Skip()
		}
		m := Message{Title: words, Parts: Parse(strings.Repeat(words, int(times))), Link: "https://reeve.example/tasks/t1"}
		for _, kind := range []string{config.Discord, config.Telegram, config.Ntfy} {
			format := FormatOf(kind)
			var parts []Part
			for _, piece := range format.Split(m) {
				parts = append(parts, piece.Parts...)
				piece.Parts = append(piece.Parts, Part{Text: strings.Repeat("x", MaxPostscript)})
				sent := map[string]any{config.Discord: discordContent(piece, "reeve:abcdefghijkl")["content"], config.Telegram: telegramText(piece)["text"], config.Ntfy: piece.plain()}[kind].(string)
				if !utf8.ValidString(sent) || format.size(sent) > format.Limit || format.fenced && strings.Count(sent, "```")%2 != 0 {
					t.Fatalf("%s would not take this, of size %d: %q", kind, format.size(sent), sent)
				}
			}
			for _, p := range parts {
				if !p.Code && mention.MatchString(p.Text) {
					t.Fatalf("%s: this may mention: %q", kind, p.Text)
				}
			}
			if visible(parts) != visible(m.Parts) {
				t.Fatalf("%s: the text has changed", kind)
			}
		}
	})
}

func TestSplitKeepsAFlagAFamilyAndAnAccentWhole(t *testing.T) {
	for _, character := range []string{"🇩🇪", "👩‍👩‍👧", "e\u0301", "👍🏽"} {
		pieces := FormatOf(config.Discord).Split(Message{Parts: []Part{{Text: strings.Repeat(character, 2000)}}})
		for _, m := range pieces {
			if rest := strings.ReplaceAll(m.plain(), character, ""); rest != "" || len(pieces) < 2 {
				t.Errorf("%s was cut into %d, leaving %q", character, len(pieces), rest)
			}
		}
	}
}

func TestAFileIsFetchedOnlyFromTheServicesOwnHosts(t *testing.T) {
	for address, want := range map[string]bool{
		"https://files.slack.com/x": true, "http://127.0.0.1:1/x": true, "http://files.slack.com/x": false,
		"https://notslack.com/x": false, "https://slack.com.example/x": false, "https://slack.com@example.com/x": false, "": false,
	} {
		if got := within(address, "http://127.0.0.1:1/api", "slack.com") == nil; got != want {
			t.Errorf("%s: %v", address, got)
		}
	}
}

func TestACutMakesNoMentionOfAnEmailAddress(t *testing.T) {
	format := FormatOf(config.Telegram)
	for n := format.Limit - 300; n < format.Limit; n++ {
		for _, m := range format.Split(Message{Parts: []Part{{Text: strings.Repeat("a", n) + "@someone"}}}) {
			if strings.HasPrefix(m.plain(), "@") {
				t.Fatalf("after %d letters, a message is %q", n, m.plain())
			}
		}
	}
}
