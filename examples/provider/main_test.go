package main

import (
	"strings"
	"testing"
)

func TestItAnswersOnlyForWhatTheFileLists(t *testing.T) {
	var out strings.Builder
	err := answer("inventory.yml", strings.NewReader(`{"provider_ids": ["metal://tokyo/a2", "metal://tokyo/a3", "metal://osaka/b1"]}`), &out)
	want := `{"instances":{"metal://tokyo/a2":{"exists":true,"shutdown":true,"instance_type":"c8","labels":{},"taints":[]},` +
		`"metal://tokyo/a3":{"exists":false,"shutdown":false,"instance_type":"","labels":{},"taints":[]}}}` + "\n"
	if err != nil || out.String() != want {
		t.Errorf("got %s and the error %v, want %s", &out, err, want)
	}
}
