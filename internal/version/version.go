// Package version says which build of cked this is.
package version

import "runtime/debug"

// version is set by the linker in a release build.
var version string

// String returns the release's version, or else the one that Go stamped on
// the program when it was built.
func String() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
