package wire

import (
	"context"
	"reflect"

	"github.com/apache/thrift/lib/go/thrift"
)

// Encode writes v, a message or a pointer to one.
func Encode(ctx context.Context, p thrift.TProtocol, v any) error {
	return encode(ctx, p, reflect.ValueOf(v))
}

func encode(ctx context.Context, p thrift.TProtocol, v reflect.Value) error {
	switch v.Kind() {
	case reflect.Pointer:
		return encode(ctx, p, v.Elem())
	case reflect.Bool:
		return p.WriteBool(ctx, v.Bool())
	case reflect.Int8:
		return p.WriteByte(ctx, int8(v.Int()))
	case reflect.Int16:
		return p.WriteI16(ctx, int16(v.Int()))
	case reflect.Int32:
		return p.WriteI32(ctx, int32(v.Int()))
	case reflect.Int64:
		return p.WriteI64(ctx, v.Int())
	case reflect.Float64:
		return p.WriteDouble(ctx, v.Float())
	case reflect.String:
		return p.WriteString(ctx, v.String())
	case reflect.Slice:
		return encodeSlice(ctx, p, v)
	case reflect.Map:
		return encodeMap(ctx, p, v)
	default:
		return encodeStruct(ctx, p, v)
	}
}

func encodeStruct(ctx context.Context, p thrift.TProtocol, v reflect.Value) error {
	if err := p.WriteStructBegin(ctx, ""); err != nil {
		return err
	}
	for _, f := range schemaOf(v.Type()).fields {
		value := v.Field(f.index)
		kind := value.Kind()
		if (f.omitEmpty || kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && value.IsZero() {
			continue
		}
		if err := p.WriteFieldBegin(ctx, "", f.kind, f.id); err != nil {
			return err
		}
		if err := encode(ctx, p, value); err != nil {
			return err
		}
	}
	if err := p.WriteFieldStop(ctx); err != nil {
		return err
	}
	return p.WriteStructEnd(ctx)
}

func encodeSlice(ctx context.Context, p thrift.TProtocol, v reflect.Value) error {
	begin := p.WriteListBegin
	switch kindOf(v.Type()) {
	case thrift.STRING:
		return p.WriteBinary(ctx, v.Bytes())
	case thrift.SET:
		begin = p.WriteSetBegin
	}
	if err := begin(ctx, kindOf(v.Type().Elem()), v.Len()); err != nil {
		return err
	}
	for i := range v.Len() {
		if err := encode(ctx, p, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func encodeMap(ctx context.Context, p thrift.TProtocol, v reflect.Value) error {
	if err := p.WriteMapBegin(ctx, kindOf(v.Type().Key()), kindOf(v.Type().Elem()), v.Len()); err != nil {
		return err
	}
	for key, value := range v.Seq2() {
		if err := encode(ctx, p, key); err != nil {
			return err
		}
		if err := encode(ctx, p, value); err != nil {
			return err
		}
	}
	return nil
}
