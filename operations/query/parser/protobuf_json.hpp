#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

struct ProtobufCMessageDescriptor;

// libpg_query reads and writes protobuf. As JSON, its trees can be copied, compared and walked.
namespace pgreshard {

// Fields have their names in the .proto file, enums are names, and default values are left out.
nlohmann::json unpack_message(const ProtobufCMessageDescriptor& type, std::string_view bytes);
std::string pack_message(const ProtobufCMessageDescriptor& type, const nlohmann::json& fields);

}  // namespace pgreshard
