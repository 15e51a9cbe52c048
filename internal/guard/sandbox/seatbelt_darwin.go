package sandbox

import (
	"context"
	"fmt"
	"os/exec"
)

const sandboxExec = "/usr/bin/sandbox-exec"

func levels() []Level { return []Level{Seatbelt} }

func try(ctx context.Context, _ Level) Support {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if said, err := exec.CommandContext(ctx, sandboxExec, "-p", seatbeltBase, "/usr/bin/true").CombinedOutput(); err != nil {
		return Support{Level: None, Fix: fmt.Sprintf("Seatbelt can't run here (%s). Start Reeve outside any other sandbox.", firstLine(string(said), err))}
	}
	return Support{Level: Seatbelt, Weaker: "Seatbelt is untried on a real Mac, leaves this machine's own TCP ports in reach, and caps neither processes nor memory."}
}

func launchConfined(spec Spec, p *plan) (*link, error) {
	return launchOnHost(spec, p, func(how *launcher) { how.wrapper = []string{sandboxExec, "-p", p.seatbeltProfile()} })
}

// Seatbelt confines the whole supervisor from outside, so no thread is special.
func onOwnThread(f func()) { f() }

func (*confinement) restrict() error { return nil }

// listeningPorts is only of use to a supervisor with a loopback of its own.
func listeningPorts() map[int]bool { return nil }
