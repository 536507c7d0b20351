// Package testchromium shows pages in a real browser, for tests.
package testchromium

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/child"
	"github.com/cked/cked/internal/test/testcluster/loopback"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this `folder`")

// Start runs a browser that reaches nothing but loopback, until the test ends.
func Start(t *testing.T) *rod.Browser {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, err := child.Dir(t.Context(), "chromium-programs")
	must(err)
	port, err := loopback.Reserve("127.0.0.1")
	must(err)
	t.Cleanup(port.Release)
	// Not t.TempDir, which fails the test if one of the browser's processes is late to stop writing.
	profile, err := os.MkdirTemp("", "chromium")
	must(err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })

	args := []string{
		"--headless", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + profile, fmt.Sprint("--remote-debugging-port=", port.Number),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root without
	}
	ended := make(chan error, 1)
	process, err := child.Start(child.Command(filepath.Join(dir, "chromium"), args...), filepath.Join(profile, "log"), func(err error) { ended <- err })
	must(err)
	t.Cleanup(process.Kill)
	var url string
	testcluster.Eventually(t, "Chromium listens", func() (err error) {
		if len(ended) > 0 {
			t.Fatal(<-ended)
		}
		url, err = launcher.ResolveURL(port.String())
		return err
	})
	browser := rod.New().ControlURL(url)
	must(browser.Connect())
	return browser
}

// A Tab shows a page in the browser. Its methods end the test on failure.
type Tab struct {
	Page *rod.Page
	t    *testing.T
}

func (b *Tab) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Open loads a page in a new tab, which lasts until the test ends. Only the newest tab is visible.
func Open(t *testing.T, browser *rod.Browser, url string) *Tab {
	t.Helper()
	page, err := browser.Page(proto.TargetCreateTarget{})
	b := &Tab{page, t}
	b.must(err)
	t.Cleanup(func() {
		b.Picture("")
		_ = page.Close()
	})
	b.must(page.Navigate(url))
	b.must(page.WaitLoad())
	return b
}

// Resize gives the tab a screen of a size in pixels.
func (b *Tab) Resize(width, height int) {
	b.t.Helper()
	b.must(b.Page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height}))
}

// Prefer sets the system's colour scheme to "light" or "dark".
func (b *Tab) Prefer(scheme string) {
	b.t.Helper()
	b.must(proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(b.Page))
}

// Picture saves a screenshot, if -screenshots asks for them.
func (b *Tab) Picture(suffix string) {
	if *screenshots != "" {
		png, err := b.Page.Screenshot(true, nil)
		b.must(err)
		b.must(os.WriteFile(filepath.Join(*screenshots, filepath.Base(b.t.Name())+suffix+".png"), png, 0o600))
	}
}

// Eval returns the value of a JavaScript expression as text, once a promise has settled. In it, all(selector) is an array of elements.
func (b *Tab) Eval(expression string) string {
	b.t.Helper()
	result, err := b.Page.Eval(`async () => { const all = (selector) => [...document.querySelectorAll(selector)]; return String(await (` + expression + `)) }`)
	b.must(err)
	return result.Value.Str()
}

// Await waits until an expression has a value.
func (b *Tab) Await(expression, want string) {
	b.t.Helper()
	testcluster.Eventually(b.t, expression+" to be "+want, func() error {
		if got := b.Eval(expression); got != want {
			return fmt.Errorf("it is %.500q", got)
		}
		return nil
	})
}

// Shows waits until the text of what a selector finds holds all the phrases.
func (b *Tab) Shows(selector string, phrases ...string) {
	b.t.Helper()
	testcluster.Eventually(b.t, fmt.Sprintf("%s to show %q", selector, phrases), func() error {
		text := strings.Join(strings.Fields(b.Eval(fmt.Sprintf("all(%q).map((e) => e.innerText)", selector))), " ")
		for _, phrase := range phrases {
			if !strings.Contains(text, phrase) {
				return fmt.Errorf("it shows %.1000q", text)
			}
		}
		return nil
	})
}

// Counts waits until a selector finds so many elements.
func (b *Tab) Counts(selector string, want int) {
	b.t.Helper()
	b.Await(fmt.Sprintf("all(%q).length", selector), fmt.Sprint(want))
}

// Press types keys.
func (b *Tab) Press(keys ...input.Key) {
	b.t.Helper()
	b.must(b.Page.Keyboard.Type(keys...))
}

// Click clicks the first element that a selector finds.
func (b *Tab) Click(selector string) {
	b.t.Helper()
	element, err := b.Page.Sleeper(rod.NotFoundSleeper).Element(selector)
	b.must(err)
	b.must(element.Sleeper(rod.DefaultSleeper).Click(proto.InputMouseButtonLeft, 1))
}
