package text

import (
	"fmt"
	"strings"
)

// List names the first few items for a message, and counts the rest.
func List[T any](items []T, name func(T) string) string { return ListOf(6, items, name) }

// ListOf is [List] for at most so many items.
func ListOf[T any](most int, items []T, name func(T) string) string {
	var parts []string
	for _, item := range items[:min(most, len(items))] {
		parts = append(parts, name(item))
	}
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(parts, ", "), len(items)-most)
	}
	return strings.Join(parts, ", ")
}
