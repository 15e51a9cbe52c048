package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	sampleEvery = 500 * time.Microsecond
	// forkedNoExec is the kernel's PF_FORKNOEXEC.
	forkedNoExec = 0x40
)

// weigh runs cmd, and returns the most memory that its process tree held. The
// kernel's figure at exit won't do: it is for one process, and starts at the
// size of the parent.
func weigh(cmd *exec.Cmd) (peak int, err error) {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return 0, fmt.Errorf("can't follow a process tree: %w; use a kernel with CONFIG_PROC_CHILDREN", err)
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	for {
		peak = max(peak, treeBytes(strconv.Itoa(cmd.Process.Pid), "VmHWM"))
		select {
		case err := <-exited:
			if err == nil && peak == 0 {
				err = errors.New("the run ended before its memory was read: try again on a quieter machine")
			}
			return peak, err
		case <-time.After(sampleEvery):
		}
	}
}

// treeBytes adds up one figure of resident memory for a process and its live
// descendants. One that has just exited counts for nothing.
func treeBytes(pid, field string) (total int) {
	if hasOwnMemory(pid) {
		total, _ = procBytes("/proc/"+pid+"/status", field)
	}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			total += treeBytes(child, field)
		}
	}
	return total
}

// hasOwnMemory is false between fork and exec, when a child reports its
// parent's pages as its own.
func hasOwnMemory(pid string) bool {
	const flagsField = 6 // counted from the one after the name
	fields := statFields(pid)
	if len(fields) <= flagsField {
		return false
	}
	flags, err := strconv.ParseUint(fields[flagsField], 10, 64)
	return err == nil && flags&forkedNoExec == 0
}

// statFields returns those after the name.
func statFields(pid string) []string {
	data, _ := os.ReadFile("/proc/" + pid + "/stat")
	stat := string(data)
	return strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
}

func procBytes(path, name string) (int, error) {
	kibibytes, err := strconv.Atoi(strings.TrimSuffix(procField(path, name), " kB"))
	return kibibytes << 10, err
}

// procField reads a file of "name: value" lines.
func procField(path, name string) string {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return "unknown"
}
