package fe

import (
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// aliasFunction is a function that stands for an expression.
type aliasFunction struct {
	params []string
	body   *syntax.Expr
}

// functionKey is the name that the statement's function is kept under.
func (s *stmt) functionKey() (string, error) {
	name := strings.ToLower(s.Name.Table)
	if catalog.HasName(strings.Fields(s.Text)[:2], "GLOBAL") {
		return name, nil
	}
	db, err := s.database(s.DB)
	if err != nil {
		return "", err
	}
	return db.Name + "." + name, nil
}

func (s *stmt) createFunction() error {
	key, err := s.functionKey()
	switch _, exists := s.functions[key]; {
	case err != nil || exists && s.IfExists:
		return err
	case exists:
		return refuse("function already exists")
	}
	s.journal()
	s.functions[key] = aliasFunction{params: s.Names, body: s.Set[0].Expr}
	return nil
}

func (s *stmt) dropFunction() error {
	key, err := s.functionKey()
	switch _, exists := s.functions[key]; {
	case err != nil || !exists && s.IfExists:
		return err
	case !exists:
		return refuse("Unknown function, function=%s", s.Name.Table)
	}
	s.journal()
	delete(s.functions, key)
	return nil
}

// Function implements query.Session.
func (s *stmt) Function(name string) ([]string, *syntax.Expr) {
	f, local := s.functions[s.current+"."+name]
	if !local {
		f = s.functions[name]
	}
	return f.params, f.body
}
