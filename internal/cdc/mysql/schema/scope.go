package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/job"
)

// Server is what the meaning of a statement depends on, besides its session.
type Server struct {
	MariaDB bool
	// Version is as in a versioned comment: 80036 for 8.0.36.
	Version int
	// FoldsNames says that the names of tables and databases ignore case.
	FoldsNames bool
	// LowersNames says that they are also stored in lower case.
	LowersNames bool
}

// NewServer takes @@version and @@lower_case_table_names.
func NewServer(version string, lowerCaseTableNames int) Server {
	s := Server{MariaDB: strings.Contains(version, "MariaDB"), FoldsNames: lowerCaseTableNames != 0, LowersNames: lowerCaseTableNames == 1}
	if s.MariaDB {
		version = strings.TrimPrefix(version, "5.5.5-") // as in its handshake
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch) // what is missing stays zero
	s.Version = major*10000 + minor*100 + patch
	return s
}

func (s Server) fold(name string) string {
	if s.FoldsNames {
		return strings.ToLower(name)
	}
	return name
}

// Scope is a job on its server.
type Scope struct {
	Spec   job.Spec // with its defaults
	Server Server
	// Decodes reports whether the reader can convert a character set. If it is nil, all count.
	Decodes func(charset string) bool
}

// Tracks reports whether a survey has to describe the table of that name: the job selects
// it, or it is the shadow of one that the job selects.
func (s Scope) Tracks(name string) bool { return s.selects(name) || s.isShadow(name) }

func (s Scope) owns(database string) bool {
	return s.Server.fold(database) == s.Server.fold(s.Spec.Source.Database)
}

func (s Scope) selects(name string) bool {
	if s.Spec.IsTableJob() {
		return s.Server.fold(name) == s.Server.fold(s.Spec.Source.Table)
	}
	return s.Spec.Selects(name)
}

func (s Scope) isReal(name string) bool   { return s.selects(name) && !s.isShadow(name) }
func (s Scope) isShadow(name string) bool { return len(s.realNames(name)) > 0 }

var ghostTimestamp = regexp.MustCompile(`_\d{14}(_del)$`)

// realNames returns the selected names that a name may be a shadow of. There can be
// several, as pt-online-schema-change adds underscores until it finds a name that is free.
func (s Scope) realNames(name string) (names []string) {
	for _, form := range []string{ghostTimestamp.ReplaceAllString(name, "$1"), name} {
		for _, pattern := range s.Spec.CDC.ShadowTables {
			prefix, suffix, _ := strings.Cut(s.Server.fold(pattern), "{table}")
			rest, ok := strings.CutSuffix(s.Server.fold(form), suffix)
			for ; ok; rest, ok = strings.CutPrefix(rest, "_") {
				inner, ok := strings.CutPrefix(rest, prefix)
				if ok && inner != "" && s.selects(inner) && !slices.Contains(names, inner) {
					names = append(names, inner)
				}
				if !strings.HasPrefix(prefix, "_") {
					break
				}
			}
		}
	}
	return names
}
