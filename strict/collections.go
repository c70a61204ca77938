package strict

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// List is least to most values of a type that is not a list or a map. An empty
// list decodes as nil.
func List[V any](least, most int, of Type[V]) Type[[]V] {
	declare(of.isScalar(), "a List's items need a type that is not a List or a Map")
	errLength := lengthError("List", least, most, "items")
	described := sized("list", least, most)
	described.Of = &of.described
	size := sizeOfMany("List", most, of.size)
	return Type[[]V]{
		shape: shape{"list of " + of.name, of.token, '[', size, described, of.looselyEqual},
		read: func(list []V, _, item string) ([]V, error) {
			v, err := of.readOne(item)
			return append(list, v), err
		},
		write: func(items []string, list []V) (_ []string, err error) {
			if len(list) < least || len(list) > most {
				return nil, errLength
			}
			for _, v := range list {
				if items, err = of.write(items, v); err != nil {
					return nil, err
				}
			}
			return items, nil
		},
		same: func(a, b []V) bool { return slices.EqualFunc(a, b, of.same) },
	}
}

// Map is least to most entries, from keys of a [Text] or an [Enum] to values of a
// type that is not a list or a map. No two keys may be equal under
// [strings.EqualFold]. An empty map decodes as nil.
func Map[K ~string, V any](least, most int, keys Type[K], of Type[V]) Type[map[K]V] {
	declare(keys.name == "text" || keys.name == "enum", "a Map's keys need a Text or an Enum")
	declare(of.isScalar(), "a Map's values need a type that is not a List or a Map")
	errLength := lengthError("Map", least, most, "items")
	described := sized("map", least, most)
	described.Keys, described.Of = &keys.described, &of.described
	name := "map from " + keys.name + " to " + of.name
	size := sizeOfMany("Map", most, keys.size+of.size)
	return Type[map[K]V]{
		shape: shape{name, of.token, '{', size, described, keys.looselyEqual || of.looselyEqual},
		read: func(entries map[K]V, key, item string) (map[K]V, error) {
			k, err := keys.readOne(key)
			if err != nil {
				return nil, keyError(err)
			}
			if entries == nil {
				entries = map[K]V{}
			}
			entries[k], err = of.readOne(item)
			return entries, err
		},
		write: func(items []string, entries map[K]V) ([]string, error) {
			if len(entries) < least || len(entries) > most {
				return nil, errLength
			}
			return appendEntries(items, entries, &keys, &of)
		},
		same: func(a, b map[K]V) bool { return maps.EqualFunc(a, b, of.same) },
	}
}

// appendEntries appends each key and then its value, in the order of the keys' items.
func appendEntries[K ~string, V any](items []string, m map[K]V, keys *Type[K], of *Type[V]) (_ []string, err error) {
	start, seen := len(items), keySet{}
	entries := make([][2]string, 0, 8)
	for k, v := range m {
		if items, err = keys.write(items[:start], k); err == nil {
			err = seen.add(items[start])
		}
		if err != nil {
			return nil, keyError(err)
		}
		if items, err = of.write(items, v); err != nil {
			return nil, err
		}
		entries = append(entries, [2]string(items[start:]))
	}
	slices.SortFunc(entries, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	items = items[:start]
	for _, entry := range entries {
		items = append(items, entry[0], entry[1])
	}
	return items, nil
}

func sizeOfMany(kind string, most int, each int64) int64 {
	size := int64(most)*each + padding
	declare(size <= maxSize, "a %s can be over %d MiB", kind, maxSize>>20)
	return size
}

func keyError(err error) error { return fmt.Errorf("a key: %w", err) }

// A keySet holds a map's keys with their case folded.
type keySet map[string]bool

var errRepeatedKey = errors.New("must differ from the others in more than letter case")

func (s keySet) add(key string) error {
	folded := strings.Map(fold, key)
	if s[folded] {
		return errRepeatedKey
	}
	s[folded] = true
	return nil
}

// fold returns one character for all that are r in some letter case: the lowest,
// but a small letter in ASCII, so that most keys need no copy.
func fold(r rune) rune {
	if r >= utf8.RuneSelf {
		lowest := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			lowest = min(lowest, other)
		}
		r = lowest
	}
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
