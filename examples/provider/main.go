// Command provider is a provider for cked that answers from an inventory file:
//
//	provider:
//	  command: [/usr/local/bin/provider, /etc/cked/inventory.yml]
//
// To ask a cloud instead, replace readInventory with one call that lists its instances.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"sigs.k8s.io/yaml"
)

// instance is an item of the file, and of the reply.
type instance struct {
	Exists       *bool             `json:"exists"`
	Shutdown     bool              `json:"shutdown"`
	InstanceType string            `json:"instance_type"`
	Labels       map[string]string `json:"labels"`
	Taints       []string          `json:"taints"`
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: provider INVENTORY_FILE")
		os.Exit(2)
	}
	if err := answer(os.Args[1], os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func answer(path string, in io.Reader, out io.Writer) error {
	var request struct {
		ProviderIDs []string `json:"provider_ids"`
	}
	if err := json.NewDecoder(in).Decode(&request); err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	inventory, err := readInventory(path)
	if err != nil {
		return err
	}
	instances := map[string]instance{}
	for _, id := range request.ProviderIDs {
		// An ID that the file lacks is unknown, not gone: the file may have been cut short.
		if i, ok := inventory[id]; ok {
			instances[id] = i
		}
	}
	return json.NewEncoder(out).Encode(map[string]map[string]instance{"instances": instances})
}

func readInventory(path string) (map[string]instance, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var inventory map[string]instance
	if err := yaml.UnmarshalStrict(data, &inventory); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for id, i := range inventory {
		// To cked, null is unknown and keeps what was there; empty takes it away.
		if i.Labels == nil {
			i.Labels = map[string]string{}
		}
		if i.Taints == nil {
			i.Taints = []string{}
		}
		if i.Exists == nil {
			i.Exists = new(true)
		}
		inventory[id] = i
	}
	return inventory, nil
}
