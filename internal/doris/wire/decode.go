package wire

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/apache/thrift/lib/go/thrift"
)

// maxDepth bounds the nesting of structs, so that no input can exhaust the stack.
const maxDepth = 64

// Decode reads one message into v, a pointer. Fields that v does not declare are skipped.
func Decode(ctx context.Context, p thrift.TProtocol, v any) error {
	return decode(ctx, p, reflect.ValueOf(v).Elem(), 0)
}

func decode(ctx context.Context, p thrift.TProtocol, v reflect.Value, depth int) error {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return decode(ctx, p, v.Elem(), depth)
	case reflect.Bool:
		x, err := p.ReadBool(ctx)
		v.SetBool(x)
		return err
	case reflect.Int8:
		x, err := p.ReadByte(ctx)
		v.SetInt(int64(x))
		return err
	case reflect.Int16:
		x, err := p.ReadI16(ctx)
		v.SetInt(int64(x))
		return err
	case reflect.Int32:
		x, err := p.ReadI32(ctx)
		v.SetInt(int64(x))
		return err
	case reflect.Int64:
		x, err := p.ReadI64(ctx)
		v.SetInt(x)
		return err
	case reflect.Float64:
		x, err := p.ReadDouble(ctx)
		v.SetFloat(x)
		return err
	case reflect.String:
		x, err := p.ReadString(ctx)
		v.SetString(x)
		return err
	case reflect.Slice:
		return decodeSlice(ctx, p, v, depth)
	case reflect.Map:
		return decodeMap(ctx, p, v, depth)
	default:
		return decodeStruct(ctx, p, v, depth+1)
	}
}

func decodeStruct(ctx context.Context, p thrift.TProtocol, v reflect.Value, depth int) error {
	if depth > maxDepth {
		return errors.New("message is nested too deeply")
	}
	if _, err := p.ReadStructBegin(ctx); err != nil {
		return err
	}
	s := schemaOf(v.Type())
	for {
		_, kind, id, err := p.ReadFieldBegin(ctx)
		if err != nil {
			return err
		}
		if kind == thrift.STOP {
			return p.ReadStructEnd(ctx)
		}
		if f, ok := s.byID[id]; ok && f.kind == kind {
			err = decode(ctx, p, v.Field(f.index), depth)
		} else {
			err = thrift.Skip(ctx, p, kind, maxDepth)
		}
		if err != nil {
			return err
		}
	}
}

// decodeSlice grows the slice as elements arrive: the announced size is not trusted.
func decodeSlice(ctx context.Context, p thrift.TProtocol, v reflect.Value, depth int) error {
	if kindOf(v.Type()) == thrift.STRING {
		x, err := p.ReadBinary(ctx)
		if x == nil {
			x = []byte{} // present, though empty
		}
		v.SetBytes(x)
		return err
	}
	kind, n, err := p.ReadListBegin(ctx) // a set has the same header
	if err != nil {
		return err
	}
	if n > 0 && kind != kindOf(v.Type().Elem()) {
		return fmt.Errorf("got a list of %s for %s", kind, v.Type())
	}
	v.Set(reflect.MakeSlice(v.Type(), 0, min(n, 256)))
	for i := range n {
		v.Grow(1)
		v.SetLen(i + 1)
		if err := decode(ctx, p, v.Index(i), depth); err != nil {
			return err
		}
	}
	return nil
}

func decodeMap(ctx context.Context, p thrift.TProtocol, v reflect.Value, depth int) error {
	keyKind, valueKind, n, err := p.ReadMapBegin(ctx)
	if err != nil {
		return err
	}
	t := v.Type()
	if n > 0 && (keyKind != kindOf(t.Key()) || valueKind != kindOf(t.Elem())) {
		return fmt.Errorf("got a map from %s to %s for %s", keyKind, valueKind, t)
	}
	v.Set(reflect.MakeMap(t))
	for range n {
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		if err := decode(ctx, p, key, depth); err != nil {
			return err
		}
		if err := decode(ctx, p, value, depth); err != nil {
			return err
		}
		v.SetMapIndex(key, value)
	}
	return nil
}
