package term

import "testing"

func TestShorten(t *testing.T) {
	const method = "db::Table<std::pair<int, std::vector<char> >, db::Hash>::find(int) const"
	for _, c := range []struct {
		name  string
		width int
		want  string
	}{
		{method, 72, method},
		{method, 71, "db::Table<std::pair<int, std::vector<…> >, db::Hash>::find(int) const"},
		{method, 60, "db::Table<std::pair<…>, db::Hash>::find(int) const"},
		{method, 30, "db::Table<…>::find(int) const"},
		{method, 20, "db::Table<…>::find"},
		{method, 15, "Table<…>::find"},
		{method, 5, "find"},
		{method, 3, "fi…"},
		{"std::ostream<char, traits>::operator<<", 27, "std::ostream<…>::operator<<"},
		{"Pointer<some::Thing>::operator->", 22, "Pointer<…>::operator->"},
		{"<alloc::Vec<T> as core::Drop>::drop", 12, "<…>::drop"},
		{"example.org/store/index.(*Tree).Find", 20, "index.(*Tree).Find"},
		{"unpaired<bracket", 10, "unpaired<…"},
	} {
		if got := Shorten(c.name, c.width); got != c.want {
			t.Errorf("Shorten(%q, %d) = %q, want %q", c.name, c.width, got, c.want)
		}
	}
}
