package freetext

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var byValue = []cmp.Option{cmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.EquateEmpty()}

// equal asks DeepEqual first, which gives the usual answer many times faster.
func equal[A any](a, b A) bool { return reflect.DeepEqual(a, b) || cmp.Equal(a, b, byValue...) }

func printed[A any](authorities []A) []string {
	lines := make([]string, len(authorities))
	for i, a := range authorities {
		lines[i] = printValue(reflect.ValueOf(a), 0)
	}
	return lines
}

// printValue is like %+v, but shows what a pointer holds at any depth.
func printValue(v reflect.Value, pointers int) string {
	const maxPointers = 6 // they may form a cycle
	if !v.IsValid() {
		return "<nil>"
	}
	if v.CanInterface() {
		switch v.Interface().(type) {
		case fmt.Formatter, fmt.Stringer, error:
			return fmt.Sprintf("%+v", v)
		}
	}
	var items []string
	switch v.Kind() {
	case reflect.Interface:
		return printValue(v.Elem(), pointers)
	case reflect.Pointer:
		if v.IsNil() {
			return "<nil>"
		} else if pointers == maxPointers {
			return "&…"
		}
		return "&" + printValue(v.Elem(), pointers+1)
	case reflect.Struct:
		for field, value := range v.Fields() {
			items = append(items, field.Name+":"+printValue(value, pointers))
		}
		return "{" + strings.Join(items, " ") + "}"
	case reflect.Map:
		for key, value := range v.Seq2() {
			items = append(items, printValue(key, pointers)+":"+printValue(value, pointers))
		}
		slices.Sort(items)
		return "map[" + strings.Join(items, " ") + "]"
	case reflect.Slice, reflect.Array:
		for _, item := range v.Seq2() {
			items = append(items, printValue(item, pointers))
		}
		return "[" + strings.Join(items, " ") + "]"
	}
	return fmt.Sprintf("%+v", v)
}
