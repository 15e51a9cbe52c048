package secret

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"reeve/internal/platform/text"
)

// keychainTime leaves a person time to unlock the keychain.
const keychainTime = 30 * time.Second

// A keychain is the OS's store, reached through its own program, which costs
// nothing at start-up. It holds a key, since neither program takes long values.
type keychain struct {
	apple  bool
	getenv func(string) string
}

// program returns the path of the keychain's program, or "" if it can't be used.
func (k keychain) program() string {
	name := "secret-tool"
	if k.apple {
		name = "security"
	}
	if k.getenv("REEVE_KEYCHAIN") == "off" || !k.apple && k.getenv("DBUS_SESSION_BUS_ADDRESS") == "" {
		return ""
	}
	for _, dir := range filepath.SplitList(k.getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path
		}
	}
	return ""
}

// store files key under id, and checks that it can be had back.
func (k keychain) store(ctx context.Context, id string, key []byte) error {
	input, args := hex.EncodeToString(key), []string{"store", "--label=Reeve", "service", "reeve", "account", id}
	if k.apple {
		// With -i the command comes from stdin, where other processes can't see it.
		input, args = fmt.Sprintf("add-generic-password -s reeve -a %s -w %s\n", id, input), []string{"-i"}
	}
	if _, err := k.run(ctx, input, args); err != nil {
		return err
	}
	stored, err := k.lookup(ctx, id)
	if err == nil && !bytes.Equal(stored, key) {
		return errors.New("the keychain did not keep the key")
	}
	return err
}

func (k keychain) lookup(ctx context.Context, id string) ([]byte, error) {
	args := []string{"lookup", "service", "reeve", "account", id}
	if k.apple {
		args = []string{"find-generic-password", "-s", "reeve", "-a", id, "-w"}
	}
	out, err := k.run(ctx, "", args)
	if err != nil {
		return nil, err
	}
	key, err := hex.DecodeString(strings.TrimSpace(out))
	if err != nil || len(key) != keySize {
		return nil, errors.New("the keychain's item is not a key")
	}
	return key, nil
}

// forget tidies away a key that opens nothing, so a failure does no harm.
func (k keychain) forget(ctx context.Context, id string) {
	args := []string{"clear", "service", "reeve", "account", id}
	if k.apple {
		args = []string{"delete-generic-password", "-s", "reeve", "-a", id}
	}
	_, _ = k.run(ctx, "", args)
}

func (k keychain) run(ctx context.Context, input string, args []string) (string, error) {
	program := k.program()
	if program == "" {
		return "", errors.New("the keychain is off, or out of this session's reach")
	}
	ctx, cancel := context.WithTimeout(ctx, keychainTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = strings.NewReader(input), &stderr, time.Second
	for _, name := range []string{"PATH", "HOME", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"} {
		cmd.Env = append(cmd.Env, name+"="+k.getenv(name))
	}
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return "", fmt.Errorf("the keychain did not answer: %w", ctx.Err())
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.TrimSpace(filepath.Base(program)+" "+text.Shorten(text.Line(stderr.String()), 200)), err)
	}
	return string(out), nil
}
