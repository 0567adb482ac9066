package mysql

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/mysql/gtid"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

// place is between two transactions. Its text is one of
//
//	gtid=0-1-100                                           MariaDB
//	gtid=UUID:1-100 file=binlog.000003:1234 server=UUID    MySQL with gtid_mode=ON
//	file=binlog.000003:1234 server=UUID                    MySQL without
//
// Where there is a set, it alone counts. The file is then for comparing the place with one
// that has no set, as a job keeps to files if it has begun with them.
type place struct {
	set gtid.Set
	coordinates
	server string
}

type coordinates struct {
	file   string
	offset uint64
}

// reached goes by the length first, since a file's number can outgrow its six digits.
func (c coordinates) reached(goal coordinates) bool {
	return cmp.Or(cmp.Compare(len(c.file), len(goal.file)), cmp.Compare(c.file, goal.file), cmp.Compare(c.offset, goal.offset)) >= 0
}

func (p place) reached(goal place) bool {
	if p.set != nil && goal.set != nil {
		return p.set.Covers(goal.set)
	}
	return p.server != "" && p.server == goal.server && p.coordinates.reached(goal.coordinates)
}

func (p place) append(dst []byte) []byte {
	if p.set != nil {
		if dst = p.set.Append(append(dst, "gtid="...)); p.server == "" {
			return dst
		}
		dst = append(dst, ' ')
	}
	dst = append(append(append(dst, "file="...), p.file...), ':')
	return append(append(strconv.AppendUint(dst, p.offset, 10), " server="...), p.server...)
}

func (p place) position() source.Position { return source.Position(p.append(nil)) }

// restartMark is followed by the place before the oldest XA transaction that is prepared and
// undecided. A reader starts there, to get its rows again.
const restartMark = " xa-from "

var placePattern = regexp.MustCompile(`^(gtid=(\S*))? ?(?:file=(.+):(\d{1,19}) server=(\S+))?$`)

// parsePlace ignores a position's restart.
func parsePlace(position source.Position) (p place, err error) {
	text, _, _ := strings.Cut(string(position), restartMark)
	parts := placePattern.FindStringSubmatch(text)
	if parts == nil || parts[1] == "" && parts[3] == "" {
		return p, fmt.Errorf("%q is no position in a binlog", position)
	}
	p.file, p.server = parts[3], parts[5]
	p.offset, _ = strconv.ParseUint(parts[4], 10, 64) // none is zero
	if parts[1] != "" {
		p.set, err = gtid.Parse(parts[2], p.server == "" && !strings.Contains(parts[2], ":"))
	}
	return p, err
}

func (*database) Reached(at, goal source.Position) bool {
	if at == goal || goal == "" {
		return true
	}
	a, errAt := parsePlace(at)
	g, errGoal := parsePlace(goal)
	return errAt == nil && errGoal == nil && a.reached(g)
}
