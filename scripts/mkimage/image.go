package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	programsFolder = "/usr/bin"
	rootsFile      = "/etc/ssl/certs/ca-certificates.crt"
)

// bundleNames are what Linux distributions call their file of CA certificates.
var bundleNames = []string{"ca-certificates.crt", "ca-bundle.crt", "ca-bundle.pem", "tls-ca-bundle.pem"}

type file struct {
	path    string
	mode    int64
	content []byte
}

// build returns the image of one platform. The same inputs give the same bytes.
func (o *options) build(platform v1.Platform) (v1.Image, error) {
	base, err := o.baseImage(platform)
	if err != nil {
		return nil, fmt.Errorf("cannot use BASE, %s, for %s: %w; check its name and platforms, and your login", o.base, platform, err)
	}
	files, err := o.files(base, platform)
	if err != nil {
		return nil, err
	}
	layer, err := o.layer(base, files)
	if err != nil {
		return nil, err
	}
	image, err := mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: o.created}, CreatedBy: "make image"}})
	if err != nil {
		return nil, err
	}
	return o.configure(image, platform)
}

func (o *options) baseImage(platform v1.Platform) (v1.Image, error) {
	if o.base == nil {
		return mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), nil
	}
	image, err := remote.Image(o.base, credentials, remote.WithPlatform(platform))
	if err != nil {
		return nil, err
	}
	// A registry that has one image and no index serves it whatever is asked for.
	config, err := image.ConfigFile()
	if err == nil && (config.OS != platform.OS || config.Architecture != platform.Architecture) {
		err = fmt.Errorf("it is for %s/%s", config.OS, config.Architecture)
	}
	return image, err
}

func (o *options) files(base v1.Image, platform v1.Platform) ([]file, error) {
	var files []file
	for _, program := range []string{"cked", "ckecli"} {
		content, err := os.ReadFile(filepath.Join(o.programs, platform.OS, platform.Architecture, program))
		if err != nil {
			return nil, err
		}
		files = append(files, file{path.Join(programsFolder, program), 0o755, content})
	}
	// A base's own certificates may have been chosen with care.
	if has, err := hasRoots(base); has || err != nil {
		return files, err
	}
	return append(files, file{rootsFile, 0o644, mozillaRoots()}), nil
}

func hasRoots(image v1.Image) (bool, error) {
	content := mutate.Extract(image)
	defer content.Close()
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		if err != nil {
			return false, fmt.Errorf("cannot read BASE: %w", err)
		}
		if strings.HasPrefix(path.Join("/", header.Name), "/etc/") && slices.Contains(bundleNames, path.Base(header.Name)) {
			return true, nil
		}
	}
}

// mozillaRoots come from a module, because the builder's own file may hold private authorities.
func mozillaRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		// PEM cannot say that an authority is distrusted from some date on.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

// layer packs files and their folders, in the format of the base's own layers.
func (o *options) layer(base v1.Image, files []file) (v1.Layer, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	var errs []error
	packedFolders := map[string]bool{}
	for _, f := range files {
		name := strings.TrimPrefix(f.path, "/")
		for end, c := range name {
			if folder := name[:end+1]; c == '/' && !packedFolders[folder] {
				packedFolders[folder] = true
				errs = append(errs, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: folder, Mode: 0o755, ModTime: o.created}))
			}
		}
		errs = append(errs, archive.WriteHeader(&tar.Header{Name: name, Mode: f.mode, Size: int64(len(f.content)), ModTime: o.created}))
		_, err := archive.Write(f.content)
		errs = append(errs, err)
	}
	manifestType, err := base.MediaType()
	if err := errors.Join(append(errs, err, archive.Close())...); err != nil {
		return nil, err
	}
	layerType := types.OCILayer
	if manifestType == types.DockerManifestSchema2 {
		layerType = types.DockerLayer
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(layerType), tarball.WithCompressedCaching)
}

// configure has the image run cked, and not as root.
func (o *options) configure(image v1.Image, platform v1.Platform) (v1.Image, error) {
	inherited, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	c := inherited.DeepCopy()
	c.OS, c.Architecture, c.Created = platform.OS, platform.Architecture, v1.Time{Time: o.created}
	c.Config.Entrypoint, c.Config.Cmd, c.Config.Healthcheck = []string{path.Join(programsFolder, "cked")}, nil, nil
	c.Config.User = "65532:65532"
	if !slices.ContainsFunc(c.Config.Env, func(variable string) bool { return strings.HasPrefix(variable, "PATH=") }) {
		c.Config.Env = append(c.Config.Env, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
	}
	if c.Config.Labels == nil {
		c.Config.Labels = map[string]string{}
	}
	c.Config.Labels["org.opencontainers.image.title"] = "cked"
	c.Config.Labels["org.opencontainers.image.version"] = o.version
	return mutate.ConfigFile(image, c)
}
