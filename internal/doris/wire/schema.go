package wire

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/thrift/lib/go/thrift"
)

// A field ties a Thrift field id to a Go struct field.
type field struct {
	id        int16
	index     int
	kind      thrift.TType
	omitEmpty bool
}

type schema struct {
	fields []field
	byID   map[int16]field
}

var schemas sync.Map // reflect.Type to *schema

// schemaOf reads the tags of a struct type. A bad tag is a programming error.
func schemaOf(t reflect.Type) *schema {
	if s, ok := schemas.Load(t); ok {
		return s.(*schema)
	}
	s := &schema{byID: map[int16]field{}}
	for i := range t.NumField() {
		tag, ok := t.Field(i).Tag.Lookup("thrift")
		if !ok {
			continue
		}
		number, option, _ := strings.Cut(tag, ",")
		id, err := strconv.ParseInt(number, 10, 16)
		if _, taken := s.byID[int16(id)]; err != nil || taken || (option != "" && option != "omitempty") {
			panic(fmt.Sprintf("wire: bad tag %q on %s.%s", tag, t, t.Field(i).Name))
		}
		f := field{id: int16(id), index: i, kind: kindOf(t.Field(i).Type), omitEmpty: option != ""}
		s.fields = append(s.fields, f)
		s.byID[f.id] = f
	}
	schemas.Store(t, s)
	return s
}

// Set is a Thrift set. Any other slice is a list, but for []byte, which is binary.
type Set[T any] []T

func (Set[T]) isSet() {}

var setType = reflect.TypeFor[interface{ isSet() }]()

var kinds = map[reflect.Kind]thrift.TType{
	reflect.Bool:    thrift.BOOL,
	reflect.Int8:    thrift.BYTE,
	reflect.Int16:   thrift.I16,
	reflect.Int32:   thrift.I32,
	reflect.Int64:   thrift.I64,
	reflect.Float64: thrift.DOUBLE,
	reflect.String:  thrift.STRING,
	reflect.Struct:  thrift.STRUCT,
	reflect.Map:     thrift.MAP,
	reflect.Slice:   thrift.LIST,
}

func kindOf(t reflect.Type) thrift.TType {
	switch {
	case t.Kind() == reflect.Pointer:
		return kindOf(t.Elem())
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return thrift.STRING
	case t.Kind() == reflect.Slice && t.Implements(setType):
		return thrift.SET
	}
	kind, ok := kinds[t.Kind()]
	if !ok {
		panic(fmt.Sprintf("wire: %s has no Thrift type", t))
	}
	return kind
}
