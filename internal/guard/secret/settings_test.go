package secret_test

import (
	"slices"
	"strings"
	"testing"

	"reeve/internal/guard/secret"
)

const assigned = "zq8Xk29fLm03PqRs77aa"

func TestAFileGivesUpItsSecretsAndNoPlainValues(t *testing.T) {
	for _, file := range []string{
		"API_TOKEN=@", "export API_TOKEN='@' # mine\r\n", "API_TOKEN=@ # mine\n", "password: @\n", `key = "@"`,
		`{"a":{"apiKey":"@"}}`, "//registry.example/:_authToken=@\n", "DB=postgres://me:@@localhost/db\n",
	} {
		if got := secret.InFile([]byte(strings.Replace(file, "@", assigned, 1))); !slices.Equal(got, []string{assigned}) {
			t.Errorf("%q gives %q", file, got)
		}
	}
	plain := "HOST=localhost\nAUTH=true\nPASSWORD=password\nBUILD=" + assigned + "\nKEY=${OTHER_KEY_2}\nkey = Object.keys(all2);\nKEY_FILE=./dev1.pem\n"
	if got := secret.InFile([]byte(plain)); len(got) > 0 {
		t.Errorf("plain settings give %q", got)
	}
	line := strings.Repeat(assigned, 3)
	if got := secret.InFile([]byte("-----BEGIN PRIVATE KEY-----\n" + line + "\n-----END PRIVATE KEY-----\n")); !slices.Equal(got, []string{line}) {
		t.Errorf("a private key gives %q", got)
	}
}

func FuzzAssignedValuesComeFromTheFile(f *testing.F) {
	f.Add("A_KEY=\"x\\\"y\" # z\nb: 'c\nd = `\\")
	f.Fuzz(func(t *testing.T, file string) {
		for _, found := range secret.Assignments([]byte(file), nil) {
			_, value, _ := strings.Cut(found, "=")
			if spaced := strings.NewReplacer("\t", " "); !strings.Contains(spaced.Replace(file), spaced.Replace(value)) {
				t.Errorf("%q gives %q", file, found)
			}
		}
	})
}
