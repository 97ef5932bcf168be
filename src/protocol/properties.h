#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "ebro/definition.h"

// Table properties. The getters fall back on the default when a value cannot be understood, as
// other writers may have stored anything; what users give us is checked by `NormalizeProperties`.
namespace ebro {

namespace property {
inline constexpr std::string_view kAppendOnly = "delta.appendOnly";
inline constexpr std::string_view kAutoCompact = "delta.autoOptimize.autoCompact";
inline constexpr std::string_view kChangeDataFeed = "delta.enableChangeDataFeed";
inline constexpr std::string_view kCheckpointInterval = "delta.checkpointInterval";
inline constexpr std::string_view kCheckpointPolicy = "delta.checkpointPolicy";
inline constexpr std::string_view kCodec = "delta.parquet.compression.codec";
inline constexpr std::string_view kColumnMapping = "delta.columnMapping.mode";
inline constexpr std::string_view kDeletedFileRetention = "delta.deletedFileRetentionDuration";
inline constexpr std::string_view kDeletionVectors = "delta.enableDeletionVectors";
inline constexpr std::string_view kFormatVersion = "delta.parquet.format.version";
inline constexpr std::string_view kIcebergV1 = "delta.enableIcebergCompatV1";
inline constexpr std::string_view kIcebergV2 = "delta.enableIcebergCompatV2";
inline constexpr std::string_view kInCommitTimestampsSinceTime =
    "delta.inCommitTimestampEnablementTimestamp";
inline constexpr std::string_view kLogCleanUp = "delta.enableExpiredLogCleanup";
inline constexpr std::string_view kLogRetention = "delta.logRetentionDuration";
inline constexpr std::string_view kOptimizeWrite = "delta.autoOptimize.optimizeWrite";
inline constexpr std::string_view kProtectedBefore =
    "delta.requireCheckpointProtectionBeforeVersion";
inline constexpr std::string_view kMaxColumnId = "delta.columnMapping.maxColumnId";
inline constexpr std::string_view kPartitionsInFiles = "delta.writePartitionColumnsToParquet";
inline constexpr std::string_view kVariantShredding = "delta.enableVariantShredding";
inline constexpr std::string_view kInCommitTimestamps = "delta.enableInCommitTimestamps";
inline constexpr std::string_view kInCommitTimestampsSince =
    "delta.inCommitTimestampEnablementVersion";
inline constexpr std::string_view kIndexedColumns = "delta.dataSkippingNumIndexedCols";
inline constexpr std::string_view kMinReaderVersion = "delta.minReaderVersion";
inline constexpr std::string_view kMinWriterVersion = "delta.minWriterVersion";
inline constexpr std::string_view kRandomPrefixLength = "delta.randomPrefixLength";
inline constexpr std::string_view kRandomizePrefixes = "delta.randomizeFilePrefixes";
inline constexpr std::string_view kRowTracking = "delta.enableRowTracking";
inline constexpr std::string_view kRowTrackingSuspended = "delta.rowTrackingSuspended";
inline constexpr std::string_view kRowIdColumn = "delta.rowTracking.materializedRowIdColumnName";
inline constexpr std::string_view kRowVersionColumn =
    "delta.rowTracking.materializedRowCommitVersionColumnName";
inline constexpr std::string_view kStatsAsJson = "delta.checkpoint.writeStatsAsJson";
inline constexpr std::string_view kStatsAsStruct = "delta.checkpoint.writeStatsAsStruct";
inline constexpr std::string_view kStatsColumns = "delta.dataSkippingStatsColumns";
inline constexpr std::string_view kStringPrefixLength = "delta.dataSkippingStringPrefixLength";
inline constexpr std::string_view kTargetFileSize = "delta.targetFileSize";
inline constexpr std::string_view kTransactionRetention = "delta.setTransactionRetentionDuration";
inline constexpr std::string_view kTypeWidening = "delta.enableTypeWidening";

inline constexpr std::string_view kConstraintPrefix = "delta.constraints.";
inline constexpr std::string_view kFeaturePrefix = "delta.feature.";
}  // namespace property

std::optional<std::string> TextProperty(const Properties& properties, std::string_view key);
/// The value in lower case, or "".
std::string ChoiceProperty(const Properties& properties, std::string_view key);
bool BooleanProperty(const Properties& properties, std::string_view key, bool fallback = false);
std::optional<int64_t> IntegerProperty(const Properties& properties, std::string_view key);
/// Understands "104857600" and "100mb".
std::optional<int64_t> BytesProperty(const Properties& properties, std::string_view key);
/// Understands "interval 7 days" and "1 hour 30 minutes". In milliseconds.
std::optional<int64_t> DurationProperty(const Properties& properties, std::string_view key);

inline constexpr int64_t kHourMs = 3'600'000;
inline constexpr int64_t kDayMs = 24 * kHourMs;

/// How long removed files, and commits, are kept. Without the property, 7 and 30 days. One that
/// cannot be understood may mean any time at all, and so counts as for ever.
int64_t FileRetentionMs(const Properties& properties);
int64_t LogRetentionMs(const Properties& properties);

int64_t CheckpointInterval(const Properties& properties);
int64_t TargetFileSize(const Properties& properties);

/// Whether writers keep the property up themselves, so that users may not set it.
bool IsInternalProperty(std::string_view key);

/// Gives `delta.*` keys their proper letter case. An unknown one, or a bad value, is an error.
Result<Properties> NormalizeProperties(const Properties& properties);

}  // namespace ebro
