package profile

// What a recording of waits lacks. It keeps the sentence.
const (
	ThreadsNotFollowed NoticeKind = "threads_not_followed" // Count
	FirstStacksDenied  NoticeKind = "first_stacks_denied"  // Count
)
