package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// descendants lists the processes under one, parents first.
func descendants(pid int) (all []int) {
	lists, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(children)) {
			if child, err := strconv.Atoi(word); err == nil {
				all = append(append(all, child), descendants(child)...)
			}
		}
	}
	return all
}

// cpuTime adds up the processor time of processes, with that of their ended threads and of the children that they have waited for.
func cpuTime(pids []int) (total time.Duration) {
	const (
		schedulerClock = 2 // CPUCLOCK_SCHED, which counts nanoseconds
		childrenField  = 13
		tick           = 10 * time.Millisecond
	)
	for _, pid := range pids {
		var used unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|schedulerClock), &used) == nil {
			total += time.Duration(used.Nano())
		}
		if fields := statFields(strconv.Itoa(pid)); len(fields) > childrenField+1 {
			user, _ := strconv.Atoi(fields[childrenField])
			system, _ := strconv.Atoi(fields[childrenField+1])
			total += time.Duration(user+system) * tick
		}
	}
	return total
}
