package api

import (
	"reflect"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/document"
	"github.com/dorisync/dorisync/internal/job"
)

func TestTheDocsNameEveryKeyOfAStatus(t *testing.T) {
	_, section, _ := strings.Cut(readFile(t, "../../docs/api.md"), "\n## Status\n")
	for _, field := range document.Fields(reflect.TypeFor[job.Status]()) {
		if !strings.Contains(section, "`"+field.Key+"`") {
			t.Errorf("docs/api.md lacks %s", field.Key)
		}
	}
}
