package fspath

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestASweepRemovesOnlyScratchFoldersWhoseProcessHasEnded(t *testing.T) {
	parent, elsewhere := t.TempDir(), t.TempDir()
	live, errLive := NewScratch(parent)
	dead, errDead := NewScratch(parent)
	defer live.Discard()
	err := errors.Join(errLive, errDead, dead.lock.Close(),
		os.MkdirAll(dead.Dir+"/modules/one", 0o700), os.Chmod(dead.Dir+"/modules", 0o500),
		os.Mkdir(parent+"/reeve-2026", 0o700), os.Mkdir(parent+"/reeve-notes", scratchMode),
		os.Chmod(elsewhere, scratchMode), os.Symlink(elsewhere, parent+"/reeve-1"))
	if err = errors.Join(err, EachAbandoned(parent, Scratch.Remove)); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob(parent + "/*"); len(left) != 4 || Exists(dead.Dir) {
		t.Errorf("the sweep left %v; only %s should be gone", left, dead.Dir)
	}
}

func TestAScratchFolderSurvivesSweepsFromItsStart(t *testing.T) {
	parent := t.TempDir()
	var makers sync.WaitGroup
	for range 4 {
		makers.Go(func() {
			for range 200 {
				s, err := NewScratch(parent)
				if err == nil {
					err = errors.Join(EachAbandoned(parent, Scratch.Remove), os.WriteFile(s.Dir+"/file", nil, 0o600), s.Remove())
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	makers.Wait()
}
