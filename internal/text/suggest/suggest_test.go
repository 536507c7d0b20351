package suggest

import (
	"slices"
	"testing"
)

func TestNear(t *testing.T) {
	candidates := []string{"labels", "name", "control_plane", "web-4", "web-3", "web-2", "web-1", "web-1", "web-11"}
	for word, want := range map[string][]string{
		"lables":       {"labels"},
		"anme":         {"name"},
		"controlPlane": {"control_plane"},
		"WEB-1":        {"web-1"},
		"web-9":        {"web-1", "web-2", "web-3"},
		"database":     nil,
		"":             nil,
	} {
		if got := Near(word, candidates); !slices.Equal(got, want) {
			t.Errorf("Near(%q) = %v; want %v", word, got, want)
		}
	}
}
