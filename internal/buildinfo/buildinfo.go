// Package buildinfo says which build of Weir this is.
package buildinfo

import "runtime/debug"

// Version returns the module version that Go stamped into the binary.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
