// Command mkimage packs the built cked and ckecli into a container image. scripts/image runs it, so
// its errors name that script's variables.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// credentials are those of `docker login` or `podman login`.
var credentials = remote.WithAuthFromKeychain(authn.DefaultKeychain)

type options struct {
	tag       name.Tag
	base      name.Reference // nil for none
	platforms []v1.Platform
	created   time.Time
	version   string
	programs  string
	output    string // empty to push
	checkOnly bool
}

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	o, err := parse(args)
	if err != nil || o.checkOnly {
		return err
	}
	if o.output != "" {
		return o.write(out)
	}
	return o.push(out)
}

func parse(args []string) (*options, error) {
	o, flags := &options{}, flag.NewFlagSet("mkimage", flag.ContinueOnError)
	image := flags.String("image", "", "the image's name; its tag defaults to the version")
	base := flags.String("base", "", "an image to add the programs to")
	created := flags.Int64("created", 0, "the Unix time of the image and its files")
	flags.StringVar(&o.version, "version", "", "the programs' version")
	flags.StringVar(&o.programs, "programs", "", "the folder that holds OS/ARCH/cked and OS/ARCH/ckecli")
	flags.StringVar(&o.output, "output", "", "a tar file to write, instead of pushing")
	flags.BoolVar(&o.checkOnly, "check", false, "only check the arguments")
	err := flags.Parse(args)
	if err != nil {
		return nil, err
	}
	o.created = time.Unix(*created, 0).UTC()

	// A tag cannot hold a plus. With no default registry, nothing is pushed to one that was not named.
	o.tag, err = name.NewTag(*image, name.WithDefaultTag(strings.ReplaceAll(o.version, "+", "_")), name.WithDefaultRegistry(""))
	if suffix := ":" + o.tag.TagStr(); err == nil && !strings.HasSuffix(*image, suffix) {
		// A tar file takes the name as it was written.
		o.tag, err = name.NewTag(*image+suffix, name.WithDefaultRegistry(""))
	}
	if err != nil {
		return nil, fmt.Errorf("IMAGE is %q: %w; write it like registry.example/cked:v1.2.3", *image, err)
	}
	if o.output == "" && o.tag.RegistryStr() == "" {
		return nil, fmt.Errorf("IMAGE is %q, which names no registry to push to; write it like registry.example/cked:v1.2.3", *image)
	}
	if *base != "" {
		if o.base, err = name.ParseReference(*base); err != nil {
			return nil, fmt.Errorf("BASE is %q: %w; write it like registry.example/tools:v1", *base, err)
		}
	}
	for _, target := range flags.Args() {
		arch, isLinux := strings.CutPrefix(target, "linux/")
		if !isLinux {
			return nil, fmt.Errorf("TARGETS holds %q, but an image is for Linux; write platforms like linux/amd64", target)
		}
		o.platforms = append(o.platforms, v1.Platform{OS: "linux", Architecture: arch})
	}
	switch {
	case len(o.platforms) == 0:
		return nil, errors.New("TARGETS holds no platform; write one like linux/amd64")
	case len(o.platforms) > 1 && o.output != "":
		return nil, errors.New("a tar file holds one platform; name one in TARGETS, or push them all with PUSH=1")
	}
	return o, nil
}

// write writes the image as `docker save` would.
func (o *options) write(out io.Writer) error {
	image, err := o.build(o.platforms[0])
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(o.output), 0o755); err != nil {
		return err
	}
	if err := tarball.WriteToFile(o.output, o.tag, image); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "wrote %s to %s\n", o.tag, o.output)
	return err
}

// push pushes an index even for one platform, so that a node of another kind refuses the image by name.
func (o *options) push(out io.Writer) error {
	var index v1.ImageIndex = empty.Index
	for _, platform := range o.platforms {
		image, err := o.build(platform)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if err := remote.WriteIndex(o.tag, index, credentials); err != nil {
		return fmt.Errorf("cannot push %s: %w; check IMAGE, and log in with `docker login` or `podman login`", o.tag, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "pushed %s@%s\n", o.tag, digest)
	return err
}
