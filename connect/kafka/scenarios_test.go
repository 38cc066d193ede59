package kafka_test

import "testing"

func TestBrokerScenarios(t *testing.T) {
	runScenarios(t,
		aStalledProducerMakesNothingLate,
		oneWrongClockMakesNothingLate,
		aWrongClockInABacklogMovesNothing,
		aRecordFromTheFutureDoesNotStopTheReading,
		anEmptyPartitionTakesTheTimeThatAnotherTaskHasRead,
		anOpenTransactionHoldsTheWatermark,
		anAddedPartitionIsNotLate,
		aPanicInEventTimeMakesADeadLetter,

		theSpoutReadsATopicThatIsMadeAnew,
		aLateAckCommitsNothingToANewTopic,
		anOffsetOfAnEarlierTopicIsNotResumed,
		aQuietPartitionKeepsItsOffset,
		aPartitionAddedDuringARestartIsReadFromItsStart,
		aTopicMadeAfterTheSubmitIsReadFromItsStart,
		anOffsetWithoutMetadataIsResumed,
		latestHoldsBesideAnOffsetWithoutMetadata,
		abortedRecordsBeforeAnOpenTransactionHoldNothingUp,

		aSecondTopologyInTheGroupIsRefusedByName,
		aWaitingTopologyDoesNotTakeTheGroupDuringARebalance,
		aGroupPassesToTheNextTopologyAfterAKill,
		aGroupPassesToTheNextTopologyAfterACrash,
		ofTwoTopologiesThatStartTogetherOneGetsEverything,
		aGroupWithMembersIsRefused,

		theBoltWritesOldRecords,
		theBoltWritesToATopicThatIsMadeAnew,
		theBoltWritesAllThatItsTopicTakes,
		aLargeRecordBecomesADeadLetter,
		deadLettersFitATopicWithALowLimit,
		aSinksOutageMakesNoDeadLetters,
		aBadRecordAtTheUncommittedLimitBecomesADeadLetter,
		aRecordThatPanicsABoltIsNamed,
		aTimeoutUsesAnAttemptOnlyWhileEveryBoltAcks,
		aTimeoutBecomesADeadLetterBesideAnIdleBranch,
		aStuckBranchThatKeepsGettingRecordsMakesNoDeadLetters,
		aBadRecordOnAQuietPartitionOfABusyTopicBecomesADeadLetter,
		anotherTasksAcksFromBeforeAnOutageUseNoAttempts,
		aBoltThatBatchesLosesOnlyTheBadRecord,

		aStandingWatermarkSaysWhatItWaitsFor,
		aRecordThatKeepsFailingIsNamedInAWarning,

		aCopyIsExactThroughCrashesAndRescales,
		aCheckpointedTopologyGoesOnFromATrackedOne,
		anEmptyPartitionAtLatestLosesNothingAcrossARestart,
		aCheckpointHasThePlaceOfAPartitionThatGaveNothing,
		aCheckpointOfAnEarlierTopicIsNotResumed,
		movedOffsetsAreFollowedOnce,
		badRecordsAndPoisonBecomeDeadLetters,

		aStreamsWindowsAreExactOverSkewedPartitions,
		aTableIsLoadedFirstAndWholeAfterARestart,
		aTableForgetsTheRowsOfAnEarlierTopic,

		aBatchIsWrittenOnceWhoeverTriesIt,
		aTransactionThatTimesOutLosesNothing,
		aReceiptIsFoundBehindOtherWriters,
		aNewStateSkipsNoBatch,
		rowsThatTheBrokerWillNeverTakeAreRefused,
		aRecordThatItsTopicFindsInvalidIsRefused,
		theSinkFitsATopicWithALowLimit,
		aMissingTopicIsNoRefusal,
		aReceiptsTopicThatForgetsIsRefused,
		theSinkKeepsEmptyValuesApartFromTombstones,
	)
}
