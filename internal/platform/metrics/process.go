package metrics

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
)

// Process writes what this process uses, under the names that dashboards expect.
// What only /proc can tell is left out where there is none.
func (p *Page) Process(started time.Time) {
	p.Gauge("process_start_time_seconds", "When the process started, in seconds since 1970.", float64(started.UnixMilli())/1000)
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		p.Total("process_cpu_seconds_total", "User and system time, without that of commands.", time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds())
	}
	var size, resident int
	pages, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(pages), &size, &resident); err == nil {
		p.Gauge("process_resident_memory_bytes", "Resident memory.", float64(resident*os.Getpagesize()))
	}
	if open, err := os.ReadDir("/proc/self/fd"); err == nil {
		p.Gauge("process_open_fds", "Open files and sockets.", float64(len(open)))
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	p.Gauge("go_memstats_heap_alloc_bytes", "Heap in use.", float64(memory.HeapAlloc))
	p.Gauge("go_memstats_sys_bytes", "Memory that Go has mapped.", float64(memory.Sys))
	p.Gauge("go_goroutines", "Goroutines.", float64(runtime.NumGoroutine()))
}
