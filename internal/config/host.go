package config

import (
	"os"
	"strings"

	"github.com/cked/cked/internal/model/state"
)

// StateHost describes this machine if the etcd is embedded. That listens only on a socket in its
// folder, so ckecli finds the same machine as the server does.
func (c *Config) StateHost() state.Host {
	if c.DataDir == "" {
		return state.Host{}
	}
	return state.Host{
		BootID: readID("/proc/sys/kernel/random/boot_id"), MachineID: readID("/etc/machine-id"),
		InPod: os.Getenv("KUBERNETES_SERVICE_HOST") != "",
	}
}

// readID returns nothing where the file is missing, as it is on a system that is not Linux.
func readID(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}
