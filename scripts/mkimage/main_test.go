package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mkimage runs the command on programs that hold their own paths.
func mkimage(t *testing.T, args ...string) (string, error) {
	programs, files := t.TempDir(), fstest.MapFS{}
	for _, path := range []string{"linux/amd64/cked", "linux/amd64/ckecli", "linux/arm64/cked", "linux/arm64/ckecli"} {
		files[path] = &fstest.MapFile{Data: []byte(path)}
	}
	must(t, os.CopyFS(programs, files))
	var out strings.Builder
	err := run(append([]string{"-programs", programs, "-version", "v1.2.3+4", "-created", "1700000000"}, args...), &out)
	return out.String(), err
}

func newRegistry() http.Handler { return registry.New(registry.Logger(log.New(io.Discard, "", 0))) }

// serve returns the address of a registry on loopback, and logs the user out of all others.
func serve(t *testing.T, handler http.Handler) string {
	for _, variable := range []string{"HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "REGISTRY_AUTH_FILE"} {
		t.Setenv(variable, filepath.Join(t.TempDir(), "none"))
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func pull(t *testing.T, image, arch string) v1.Image {
	t.Helper()
	reference, err := name.ParseReference(image)
	must(t, err)
	pulled, err := remote.Image(reference, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
	must(t, err)
	return pulled
}

// check checks what every image must be, and returns its files and its configuration.
func check(t *testing.T, image v1.Image, arch string) (map[string]string, v1.Config) {
	t.Helper()
	must(t, validate.Image(image))
	files := map[string]string{}
	for archive := tar.NewReader(mutate.Extract(image)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		content, err := io.ReadAll(archive)
		must(t, err)
		files["/"+header.Name] = string(content)
		if strings.HasPrefix(header.Name, "usr") && header.Mode != 0o755 {
			t.Errorf("%s has mode %o", header.Name, header.Mode)
		}
	}
	file, err := image.ConfigFile()
	must(t, err)
	c := file.Config
	if len(c.Entrypoint) != 1 || files[c.Entrypoint[0]] != "linux/"+arch+"/cked" || files["/usr/bin/ckecli"] != "linux/"+arch+"/ckecli" ||
		c.Cmd != nil || c.User != "65532:65532" || c.Labels["org.opencontainers.image.version"] != "v1.2.3+4" || file.Architecture != arch {
		t.Errorf("the image for %s is %+v, with the programs %q and %q", arch, file, files["/usr/bin/cked"], files["/usr/bin/ckecli"])
	}
	return files, c
}

func TestATarFileHoldsTheProgramsAndRootsAndIsReproducible(t *testing.T) {
	var written [2][]byte
	output := filepath.Join(t.TempDir(), "new", "image.tar")
	for i := range written {
		out, err := mkimage(t, "-image", "cked", "-output", output, "linux/arm64")
		must(t, err)
		if want := "wrote cked:v1.2.3_4 to " + output + "\n"; out != want {
			t.Errorf("it says %q, want %q", out, want)
		}
		written[i], err = os.ReadFile(output)
		must(t, err)
	}
	if !bytes.Equal(written[0], written[1]) {
		t.Error("two builds differ")
	}
	tag, err := name.NewTag("cked:v1.2.3_4")
	must(t, err)
	image, err := tarball.ImageFromPath(output, &tag)
	must(t, err)
	files, _ := check(t, image, "arm64")
	if roots := files[rootsFile]; strings.Count(roots, "BEGIN") < 100 || !x509.NewCertPool().AppendCertsFromPEM([]byte(roots)) {
		t.Errorf("the roots are %.200q", roots)
	}
}

func TestAPushHasEveryPlatformUnderItsTagAndItsDigest(t *testing.T) {
	repository := serve(t, newRegistry()) + "/ops/cked"
	out, err := mkimage(t, "-image", repository+":stable", "linux/amd64", "linux/arm64")
	must(t, err)
	_, digest, _ := strings.Cut(strings.TrimSpace(out), "@")
	check(t, pull(t, repository+":stable", "amd64"), "amd64")
	check(t, pull(t, repository+"@"+digest, "arm64"), "arm64")
}

func TestAPushUsesTheLoginOfDocker(t *testing.T) {
	open := newRegistry()
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "alice" || password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		open.ServeHTTP(w, r)
	}))
	if _, err := mkimage(t, "-image", address+"/cked", "linux/amd64"); err == nil || !strings.Contains(err.Error(), "docker login") {
		t.Errorf("with no login, got %v", err)
	}
	login := `{"auths": {"` + address + `": {"username": "alice", "password": "secret"}}}`
	must(t, os.CopyFS(os.Getenv("DOCKER_CONFIG"), fstest.MapFS{"config.json": {Data: []byte(login)}}))
	_, err := mkimage(t, "-image", address+"/cked", "linux/amd64")
	must(t, err)
}

// pushBase pushes an image for amd64 whose files hold the word base.
func pushBase(t *testing.T, image string, paths ...string) {
	var packed bytes.Buffer
	archive, files := tar.NewWriter(&packed), fstest.MapFS{}
	for _, path := range paths {
		files[path[1:]] = &fstest.MapFile{Data: []byte("base")}
	}
	must(t, errors.Join(archive.AddFS(files), archive.Close()))
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Cmd: []string{"sh"}, Env: []string{"PATH=/opt/bin:/usr/bin"}},
	})
	must(t, err)
	layer, err := tarball.LayerFromOpener(static.NewLayer(packed.Bytes(), types.DockerUncompressedLayer).Uncompressed)
	must(t, err)
	base, err = mutate.AppendLayers(base, layer)
	must(t, err)
	reference, err := name.ParseReference(image)
	must(t, err)
	must(t, remote.Write(reference, base))
}

func TestABaseKeepsItsShellItsPathAndItsOwnRoots(t *testing.T) {
	address := serve(t, newRegistry())
	for _, hasRoots := range []bool{false, true} {
		pushBase(t, address+"/base", "/bin/sh", map[bool]string{true: rootsFile, false: "/etc/passwd"}[hasRoots])
		_, err := mkimage(t, "-image", address+"/cked:1", "-base", address+"/base", "linux/amd64")
		must(t, err)
		files, config := check(t, pull(t, address+"/cked:1", "amd64"), "amd64")
		if files["/bin/sh"] != "base" || !slices.Equal(config.Env, []string{"PATH=/opt/bin:/usr/bin"}) {
			t.Errorf("the shell is %q, and the environment %q", files["/bin/sh"], config.Env)
		}
		if roots := files[rootsFile]; roots == "" || (roots == "base") != hasRoots {
			t.Errorf("on a base that has roots (%t), they are %.40q", hasRoots, roots)
		}
	}
	if _, err := mkimage(t, "-image", address+"/cked:1", "-base", address+"/base", "linux/arm64"); err == nil || !strings.Contains(err.Error(), "it is for linux/amd64") {
		t.Errorf("on a base for another platform, got %v", err)
	}
}

func TestBadArgumentsNameTheVariable(t *testing.T) {
	for args, want := range map[string]string{
		"-image cked linux/amd64":                       "names no registry",
		"-image team/cked linux/amd64":                  "names no registry",
		"-image Cked -output x linux/amd64":             `IMAGE is "Cked"`,
		"-image cked -output x -base :: linux/amd64":    `BASE is "::"`,
		"-image cked -output x darwin/arm64":            `TARGETS holds "darwin/arm64"`,
		"-image cked -output x":                         "no platform",
		"-image cked -output x linux/amd64 linux/arm64": "holds one platform",
	} {
		if _, err := mkimage(t, strings.Fields("-check "+args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
