package api

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/dorisync/dorisync/internal/document"
	"github.com/dorisync/dorisync/internal/fleet"
)

type patterns []string

func (p *patterns) Handle(pattern string, _ http.Handler) { *p = append(*p, pattern) }

func (p *patterns) HandleFunc(pattern string, _ func(http.ResponseWriter, *http.Request)) {
	p.Handle(pattern, nil)
}

func TestEveryRouteIsDescribed(t *testing.T) {
	var served, described patterns
	(&server{node: new(fleet.Node)}).routes(&served, Guard{})
	served = slices.DeleteFunc(served, func(pattern string) bool { return !strings.Contains(pattern, "/api/") })
	for _, op := range operations() {
		route := strings.Replace(op.route, " ", " "+v1, 1)
		if described = append(described, route); readable[route] != strings.HasPrefix(route, "GET ") {
			t.Errorf("%s: a read-only token is for every GET, and for nothing else", route)
		}
	}
	slices.Sort(served)
	slices.Sort(described)
	if diff := cmp.Diff(served, described); diff != "" {
		t.Errorf("operations() lacks the routes with -, and no handler serves those with +:\n%s", diff)
	}
}

func TestNoTwoTypesShareASchema(t *testing.T) {
	named := map[string]reflect.Type{}
	var visit func(reflect.Type)
	visit = func(part reflect.Type) {
		if kind := part.Kind(); kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map {
			visit(part.Elem())
		} else if kind != reflect.Struct || part == reflect.TypeFor[time.Time]() {
			return
		} else if other := named[schemaName(part)]; other == nil {
			named[schemaName(part)] = part
			for _, field := range document.Fields(part) {
				visit(field.Type)
			}
		} else if other != part {
			t.Errorf("%s and %s have one name; give one another in schemaNames", other, part)
		}
	}
	for _, op := range operations() {
		if visit(reflect.TypeOf(op.reply)); op.request != nil {
			visit(reflect.TypeOf(op.request))
		}
	}
}
