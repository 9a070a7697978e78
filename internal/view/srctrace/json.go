package srctrace

import "hotbee/internal/view/jsonview"

type jsonRun struct {
	Program   *string    `json:"prog"`
	Number    *int       `json:"run"`
	About     string     `json:"about,omitempty"`
	Comm      *string    `json:"comm"`
	Pid       *int32     `json:"pid"`
	Tid       *int32     `json:"tid"`
	CPU       *int32     `json:"cpu"`
	Time      *uint64    `json:"time"`
	Continued bool       `json:"continued"`
	Steps     []jsonStep `json:"steps"`
}

type jsonStep struct {
	Function     *string  `json:"function"`
	File         *string  `json:"file"`
	Line         *int     `json:"line"`
	Text         *string  `json:"text"`
	Depth        int      `json:"depth"`
	Note         string   `json:"note,omitempty"`
	Instructions []string `json:"instructions,omitempty"`
}

func newJSONRun(run *Run) jsonRun {
	known := jsonview.Known[string]
	described := jsonRun{
		Program: known(run.Program), Number: jsonview.Known(run.Number), About: run.About, Time: jsonview.Known(run.Time),
		Continued: run.Continued, Steps: make([]jsonStep, len(run.Steps)),
	}
	if thread := run.Thread; thread != nil {
		described.Comm = &thread.Comm
		described.Pid = &thread.Pid
		described.Tid = &thread.Tid
	}
	if run.CPU >= 0 {
		described.CPU = &run.CPU
	}
	for i, s := range run.Steps {
		described.Steps[i] = jsonStep{
			known(s.Function), known(s.Line.File), jsonview.Known(s.Line.Line), known(s.Line.Text),
			s.Depth, s.Note, s.Instructions,
		}
	}
	return described
}
