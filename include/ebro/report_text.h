#pragma once

#include <string>

#include "ebro/export.h"
#include "ebro/insight.h"
#include "ebro/streams.h"
#include "ebro/upkeep.h"

// Reports as the command line prints them: as lines for people, and as one JSON object whose keys
// are the names of their fields.
namespace EBRO_EXPORT ebro {

std::string ToText(const OptimizeReport& report);
std::string ToText(const VacuumReport& report);
std::string ToText(const CleanLogReport& report);
std::string ToText(const CompactLogReport& report);
std::string ToText(const DropFeatureReport& report);
std::string ToText(const RestoreReport& report);
std::string ToText(const NewTableReport& report);
std::string ToText(const Diff& report);
std::string ToText(const Explanation& report);
std::string ToText(const Health& report);
std::string ToText(const Verification& report);
std::string ToText(const FollowReport& report);

std::string ToJson(const OptimizeReport& report);
std::string ToJson(const VacuumReport& report);
std::string ToJson(const CleanLogReport& report);
std::string ToJson(const CompactLogReport& report);
std::string ToJson(const DropFeatureReport& report);
std::string ToJson(const RestoreReport& report);
std::string ToJson(const NewTableReport& report);
std::string ToJson(const Diff& report);
std::string ToJson(const Explanation& report);
std::string ToJson(const Health& report);
std::string ToJson(const Verification& report);
std::string ToJson(const FollowReport& report);

}  // namespace EBRO_EXPORT ebro
