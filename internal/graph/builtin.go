package graph

// The languages of the Java components that the storm binary has built in, so that a topology without a program can have them.
const (
	// LogInfo is a bolt that logs its tuples.
	LogInfo Language = "log-info"
	// DRPCSpout takes the calls of the function that its configuration names, and ReturnResults answers them.
	DRPCSpout     Language = "drpc-spout"
	ReturnResults Language = "return-results"
)

// The classes of those components, in a Flux file and on the wire.
const (
	LogInfoClass       = "org.apache.storm.flux.wrappers.bolts.LogInfoBolt"
	DRPCSpoutClass     = "org.apache.storm.drpc.DRPCSpout"
	ReturnResultsClass = "org.apache.storm.drpc.ReturnResults"
)

var builtInClasses = map[Language]string{LogInfo: LogInfoClass, DRPCSpout: DRPCSpoutClass, ReturnResults: ReturnResultsClass}

// Class returns the class of a built-in component, and "" for any other language.
func (l Language) Class() string { return builtInClasses[l] }

// LanguageOf returns the language of a Java class, which is JVM unless the class is built in.
func LanguageOf(class string) Language {
	for language, builtIn := range builtInClasses {
		if builtIn == class {
			return language
		}
	}
	return JVM
}
