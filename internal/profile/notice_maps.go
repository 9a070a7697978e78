package profile

// Where the maps that a test run starts from are not those that were given.
const (
	MapEntriesEvicted NoticeKind = "map_entries_evicted" // Names: the map, Count, Total
	MapGrown          NoticeKind = "map_grown"           // Names: the source and the map, Count: size, Limit: declared
	MapUnlisted       NoticeKind = "map_unlisted"        // Names: the map, then its type
	InnerMapsMissing  NoticeKind = "inner_maps_missing"  // Names: the source, then the outer map
	TailCallElsewhere NoticeKind = "tail_call_elsewhere" // Names: the source, the map, then the program
	GlobalsUntyped    NoticeKind = "globals_untyped"     // Names: the source, then the section
)
