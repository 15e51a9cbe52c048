package secret

import (
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	mixed  = upper + "abcdefghijklmnopqrstuvwxyz0123456789"
	known  = `c0rrect "horse"/<battery>`
	header = "-----BEGIN RSA PRIVATE" + " KEY-----"
	footer = "-----END RSA PRIVATE KEY-----"
)

// noise makes tokens at run time, so that no scanner takes this file for a leak.
func noise(alphabet string, size int) string {
	random, out := rand.New(rand.NewPCG(uint64(size), 1)), make([]byte, size)
	for i := range out {
		out[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(out)
}

func tokens() []string {
	return []string{
		"sk-ant-api03-" + noise(mixed+"-_", 93) + "AA", "sk-proj-" + noise(mixed+"-_", 156), "sk-" + noise(mixed, 48),
		"AIza" + noise(mixed, 35), "ghp_" + noise(mixed, 36), "github_pat_" + noise(mixed+"_", 82),
		"glpat-" + noise(mixed, 20), "glpat-" + noise(mixed, 40) + ".01.a1b2c3d4e", "xoxb-1234567890-1234567890-" + noise(mixed, 24),
		"sk_live_" + noise(mixed, 24), "AKIA" + noise(upper, 16), "npm_" + noise(mixed, 36), "pypi-AgE" + noise(mixed, 90),
		"hf_" + noise(mixed, 34), "eyJ" + noise(mixed, 30) + ".eyJ" + noise(mixed, 60) + "." + noise(mixed+"-_", 43),
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testMasker(t testing.TB, values ...string) *Masker {
	m, err := NewMasker(t.TempDir(), values)
	must(t, err)
	return m
}

// wantMasked checks that just the parts between « and » are masked.
func wantMasked(t *testing.T, m *Masker, marked string) {
	t.Helper()
	var plain, want string
	for i, part := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
		if plain += part; i%2 == 1 {
			part = m.current.Load().placeholder(part)
		}
		want += part
	}
	if got := m.Mask(plain); got != want {
		t.Errorf("%q\n got %q\nwant %q", marked, got, want)
	}
}

func TestTokensAreMaskedWhereverTheyStand(t *testing.T) {
	m := testMasker(t)
	for _, token := range tokens() {
		for _, place := range []string{"#", "KEY=#\n", `"a\n#"`, "-#", "\x1b[1;31m#\x1b[0m", "?t%3D#&b", "https://#@host.test/", "é#é"} {
			wantMasked(t, m, strings.Replace(place, "#", "«"+token+"»", 1))
		}
		if got := m.MaskKnown(token); got != token {
			t.Errorf("MaskKnown masked the shape %s", token)
		}
	}
}

func TestSecretsAreMaskedByTheirSurroundings(t *testing.T) {
	m, aws := testMasker(t), "«"+noise(mixed+"/+", 40)+"»"
	line, last := "«"+noise(mixed+"/+", 64)+"»", "«"+noise(mixed, 12)+"»"
	for _, marked := range []string{
		"aws_secret_access_key = " + aws, `"SecretAccessKey": "` + aws + `",`, "AWS_SECRET_ACCESS_KEY=" + aws + "\n",
		"postgres://app:«s3cr3t-pw»@db.test:5432/x", "redis://:«p@ss:w0rd»@db.test", "https://«ghp_" + noise(mixed, 36) + "»:«hunter22»@host.test",
		header + "\n" + line + "\n" + line + "\n" + last + "\n" + footer + "\n" + noise(mixed, 64),
		header + "\r\nProc-Type: 4,ENCRYPTED\r\n\r\n" + line + "\r\n«Zg==»\r\n" + footer,
		`{"key": "` + header + `\n` + line + `\n` + last + `\n` + footer + `\n"}`,
		"+" + header + "\n+" + line + "\n+" + last + "\n+" + footer,
		"  9\t" + header + "\n 10\t" + line + "\n 11\t" + last + "\n 12\t" + footer,
	} {
		wantMasked(t, m, marked)
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	m := testMasker(t, "short")
	sums, err := os.ReadFile("../../../go.sum")
	must(t, err)
	for _, plain := range []string{
		string(sums), "short", noise("0123456789abcdef", 40), base64.StdEncoding.EncodeToString([]byte(noise(mixed+"\x00\xff\x80", 1<<20))),
		"task-" + noise(mixed, 48), "risk-ant-" + noise(mixed, 48), "sk-ant-your-own-key-goes-right-here", "ghp_" + strings.Repeat("X", 36),
		"postgres://postgres:postgres@db.test", "https://user:${PASSWORD}@host.test", "%s://%s:%s@%s", "http://host.test:8080/a@b",
		"a/AKIA" + noise(upper, 16) + "+b", "ASIAN" + upper, "npm_config_registry", "cache_key = " + noise(mixed, 40),
		`if strings.HasPrefix(s, "` + header + `") { return parsePKCS1PrivateKeyFromBlock(s) }`,
		"-----BEGIN CERTIFICATE-----\n" + noise(mixed, 64),
	} {
		wantMasked(t, m, plain)
	}
}

func TestKnownValuesAreMaskedInEachForm(t *testing.T) {
	m := testMasker(t, known, "first line\r\n  second line\n}")
	quoted, err := json.Marshal(known)
	must(t, err)
	for _, form := range []string{known, string(quoted[1 : len(quoted)-1]), url.QueryEscape(known), url.PathEscape(known), base64.StdEncoding.EncodeToString([]byte(known))} {
		wantMasked(t, m, "a«"+form+"»b")
	}
	wantMasked(t, m, "«first line»\n«second line»\n}")
}

func TestPlaceholdersDependOnTheHomeAlone(t *testing.T) {
	dir := t.TempDir() + "/new"
	first, err := NewMasker(dir, []string{known})
	must(t, err)
	second, err := NewMasker(dir, []string{"another value", known})
	must(t, err)
	if got := first.Mask(known); got != second.Mask(known) || got == testMasker(t, known).Mask(known) {
		t.Errorf("%s is not the same in one home and different in another", got)
	}
}

func TestMaskJSONChangesOnlyStringsWithSecrets(t *testing.T) {
	m, token := testMasker(t, known, "12345678"), tokens()[4]
	data := `{"n": 12345678, "a":"\u0067` + token[1:] + `", "b" : ["\u00e9\\", "x\n` + escapeJSON(known, true) + `"]}`
	want := `{"n": 12345678, "a":"` + m.Mask(token) + `", "b" : ["\u00e9\\", "x\n` + m.Mask(known) + `"]}`
	if got := m.MaskJSON([]byte(data), false); string(got) != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if clean := []byte(`["` + token + `"]`); &m.MaskJSON(clean, true)[0] != &clean[0] {
		t.Error("data with no known value was copied")
	}
}

func TestRestoreTakesOnlyTheOriginalsSecrets(t *testing.T) {
	m := testMasker(t, known)
	literal, foreign := placeholderPrefix+"0123456789ab", m.Mask(tokens()[0])
	original := known + " db://u:hunter22@h " + literal
	if got, err := m.Restore("# "+m.Mask(original), original); err != nil || got != "# "+original {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := m.Restore(foreign, original); err == nil || !strings.Contains(err.Error(), foreign) {
		t.Errorf("another file's placeholder gave %v", err)
	}
}

func TestSecretStaysMaskedWhenItLosesItsSurroundings(t *testing.T) {
	m := testMasker(t)
	m.Follow("db://u:hunter22@h db://u:stays123@h", "moved = hunter22 db://u:stays123@h")
	wantMasked(t, m, "«hunter22» stays123")
}

func pieces() []string {
	return slices.Concat(tokens(), strings.Fields(`sk- ghp_ eyJ .ey . - _ :// db://u: @ hunter22 % \n = == + R secret_access_key=`), []string{
		"\n", "\n", " ", " ", "\x1b[0m", known, known[:9], header, footer, placeholderPrefix, placeholderPrefix + "0123456789ab",
		noise(mixed, 40), noise(mixed, 64), noise(mixed, 7), strings.Repeat(" ", 250),
	})
}

func streamed(t interface{ Fatal(...any) }, m *Masker, text string, size func() int) string {
	var out strings.Builder
	w := m.Writer(&out)
	for text != "" {
		n := min(size(), len(text))
		if _, err := w.Write([]byte(text[:n])); err != nil {
			t.Fatal(err)
		}
		text = text[n:]
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestMaskingStreamsRepeatsAndRestores(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMasker([]byte("key"), []string{known})
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces()), 0, 40).Draw(t, "pieces"), "")
		want := m.Mask(text)
		if got := streamed(t, m, text, func() int { return rapid.IntRange(1, 90).Draw(t, "size") }); got != want {
			t.Fatalf("streamed %q\nwant %q", got, want)
		}
		if again := m.Mask(want); again != want {
			t.Fatalf("once %q\ntwice %q", want, again)
		}
		if back, err := m.Restore(want, text); err != nil || back != text {
			t.Fatalf("restored %q, %v", back, err)
		}
	})
}

func FuzzMask(f *testing.F) {
	for _, piece := range pieces() {
		f.Add(header+"\n"+piece+"\n"+piece, uint8(0))
	}
	m := testMasker(f, known)
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		want := m.Mask(text)
		if got := streamed(t, m, text, func() int { return int(size) + 1 }); got != want || strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Errorf("streamed %q\nwant %q", got, want)
		}
		if data := []byte(text); json.Valid(m.MaskJSON(data, false)) != json.Valid(data) && json.Valid(data) {
			t.Errorf("MaskJSON broke %q", text)
		}
	})
}

func TestWriterHoldsBackOnlyWhatCouldBeSecret(t *testing.T) {
	m := testMasker(t, known)
	for given, want := range map[string]string{"Continue? ": "Continue? ", "Password:": "Password:", "two tasks": "two tasks", "use ghp_ab": "use ", "a c0rr": "a "} {
		var out strings.Builder
		_, err := m.Writer(&out).Write([]byte(given))
		if err != nil || out.String() != want {
			t.Errorf("%q passed on %q, %v", given, &out, err)
		}
	}
	for _, start := range []string{"ghp_", "eyJ", header + "\n", "db://u:"} {
		w := m.Writer(new(strings.Builder)).(*writer)
		_, err := w.Write([]byte(start + strings.Repeat("A1", 1<<19)))
		if err != nil || len(w.text) > maxPiece {
			t.Errorf("after %q it holds %d bytes, %v", start, len(w.text), err)
		}
	}
}

func TestNilMaskerMasksNothing(t *testing.T) {
	var m *Masker
	text := tokens()[0] + " " + placeholderPrefix + "0123456789ab"
	restored, err := m.Restore(text, "")
	if err != nil || restored != text || m.Mask(text) != text || streamed(t, m, text, func() int { return 9 }) != text {
		t.Error("the text changed")
	}
}
