package secret

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	keySize = 32
	// lockTime outlasts another process's wait for the keychain.
	lockTime = 3 * keychainTime
)

func newKey() []byte {
	key := make([]byte, keySize)
	rand.Read(key)
	return key
}

// placeholderKey reads the key at path, or makes it. To lose it only changes
// the placeholders, so a damaged one is replaced, and the disk is not awaited.
func placeholderKey(path string) ([]byte, error) {
	if key, _ := os.ReadFile(path); len(key) == keySize {
		return key, nil
	}
	unlock, err := lock(context.Background(), filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer unlock()
	key, err := os.ReadFile(path)
	if len(key) == keySize || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key = newKey()
	return key, os.WriteFile(path, key, 0o600)
}

// lock makes dir, and keeps other processes from changing the secrets in it.
func lock(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(filepath.Join(dir, "secrets.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, lockTime, errors.New("another process holds it"))
	defer cancel()
	for {
		switch err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
		case err == nil:
			return func() { _ = f.Close() }, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		default:
			time.Sleep(5 * time.Millisecond)
			continue
		}
		return nil, errors.Join(fmt.Errorf("locking %s: %w", f.Name(), err), f.Close())
	}
}
