package doris

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Version is a release of Doris.
type Version struct {
	Number [3]int // all zero for a build that has none
	Cloud  bool
}

func (v Version) String() string {
	return fmt.Sprintf("%d.%d.%d", v.Number[0], v.Number[1], v.Number[2])
}

// Before reports whether v is the older of the two.
func (v Version) Before(other Version) bool { return slices.Compare(v.Number[:], other.Number[:]) < 0 }

var (
	versionNumber = regexp.MustCompile(`(\d+)\.(\d+)\.(\d+)`)
	releaseLine   = regexp.MustCompile(`\d+\.\d+`)
)

// Version reads the master's.
func (c *Cluster) Version(ctx context.Context) (v Version, err error) {
	text, err := c.versionComment(ctx)
	if m := versionNumber.FindStringSubmatch(text); m != nil {
		for i := range v.Number {
			v.Number[i], _ = strconv.Atoi(m[i+1]) // they are digits
		}
	}
	v.Cloud = strings.Contains(text, "Cloud Mode")
	return v, err
}

// ReleaseLine returns the cluster's version without its patch level, such as 3.0.
func (c *Cluster) ReleaseLine(ctx context.Context) (string, error) {
	text, err := c.versionComment(ctx)
	return releaseLine.FindString(text), err
}

func (c *Cluster) versionComment(ctx context.Context) (string, error) {
	rows, err := c.query(ctx, "SELECT @@version_comment AS version")
	if len(rows) == 0 {
		return "", err
	}
	return rows[0]["version"], nil
}
