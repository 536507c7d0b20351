package dashboard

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

// startChromium runs a browser that reaches nothing but loopback, until the test ends.
func startChromium(t *testing.T) *rod.Browser {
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
	browser := rod.New().Context(t.Context()).ControlURL(url)
	must(browser.Connect())
	return browser
}

// tab shows a site in the browser.
type tab struct {
	*site
	page *rod.Page
}

func (s *site) open(browser *rod.Browser, query string) *tab {
	s.t.Helper()
	page, err := browser.Page(proto.TargetCreateTarget{})
	s.must(err)
	b := &tab{s, page}
	s.t.Cleanup(func() {
		b.picture("")
		_ = page.Close()
	})
	s.must(page.Navigate(s.URL + query))
	s.must(page.WaitLoad())
	return b
}

func (b *tab) picture(suffix string) {
	if *screenshots != "" {
		png, err := b.page.Screenshot(true, nil)
		b.must(err)
		b.must(os.WriteFile(filepath.Join(*screenshots, filepath.Base(b.t.Name())+suffix+".png"), png, 0o600))
	}
}

// eval returns the value of a JavaScript expression as text. In it, all(selector) is an array of elements.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	result, err := b.page.Eval(`() => { const all = (selector) => [...document.querySelectorAll(selector)]; return String(` + expression + `) }`)
	b.must(err)
	return result.Value.Str()
}

// await waits until an expression has a value.
func (b *tab) await(expression, want string) {
	b.t.Helper()
	testcluster.Eventually(b.t, expression+" to be "+want, func() error {
		if got := b.eval(expression); got != want {
			return fmt.Errorf("it is %.500q", got)
		}
		return nil
	})
}

// shows waits until the text of what a selector finds holds all the phrases.
func (b *tab) shows(selector string, phrases ...string) {
	b.t.Helper()
	testcluster.Eventually(b.t, fmt.Sprintf("%s to show %q", selector, phrases), func() error {
		text := strings.Join(strings.Fields(b.eval(fmt.Sprintf("all(%q).map((e) => e.innerText)", selector))), " ")
		for _, phrase := range phrases {
			if !strings.Contains(text, phrase) {
				return fmt.Errorf("it shows %.1000q", text)
			}
		}
		return nil
	})
}

func (b *tab) counts(selector string, want int) {
	b.t.Helper()
	b.await(fmt.Sprintf("all(%q).length", selector), fmt.Sprint(want))
}

func (b *tab) press(keys ...input.Key) {
	b.t.Helper()
	b.must(b.page.Keyboard.Type(keys...))
}

func (b *tab) click(selector string) {
	b.t.Helper()
	element, err := b.page.Sleeper(rod.NotFoundSleeper).Element(selector)
	b.must(err)
	b.must(element.Sleeper(rod.DefaultSleeper).Click(proto.InputMouseButtonLeft, 1))
}
