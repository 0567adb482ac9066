package cli

import (
	"runtime/debug"
	"strings"
)

// version is "<tag>:<short commit>", from what the Go toolchain stamped into the binary.
func version() string {
	tag, commit := "devel", "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		if strings.HasPrefix(info.Main.Version, "v") {
			tag = info.Main.Version
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = setting.Value[:min(7, len(setting.Value))]
			}
		}
	}
	return tag + ":" + commit
}
