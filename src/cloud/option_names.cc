#include "cloud/option_names.h"

#include <array>

namespace ebro {
namespace {

using Options = std::vector<StorageOption>;
using enum StorageOption::Kind;

Options WithCommon(Options own) {
  const Options common = {
      {kFlag, {"allow_http", "storage_allow_http"}},
      {kFlag, {"skip_signature"}},
      {kFlag, {"allow_invalid_certificates"}},
      {kText, {"ssl_cert_file", "certificate_path", "ca_bundle"}},
      {kText, {"proxy_url"}},
      {kText, {"proxy_excludes"}},
      {kDuration, {"connect_timeout"}},
      {kDuration, {"timeout", "read_timeout"}},
      {kDuration, {"retry_timeout"}},
      {kNumber, {"max_retries"}},
      {kHarmless,
       {"backoff_config.base", "backoff_config.init_backoff", "backoff_config.max_backoff",
        "concurrency_limit", "object_store_concurrency_limit", "default_content_type",
        "disable_tagging", "http1_only", "http2_only", "http2_keep_alive_interval",
        "http2_keep_alive_timeout", "http2_keep_alive_while_idle", "http2_max_frame_size",
        "pool_idle_timeout", "pool_max_idle_per_host", "randomize_addresses", "user_agent"}},
      {kUnsupported, {"proxy_ca_certificate", "disable_system_certificates"}}};
  own.insert(own.end(), common.begin(), common.end());
  return own;
}

Options S3Options() {
  return {
      {kIdentity, {"access_key_id"}},
      {kSecret, {"secret_access_key"}},
      {kSecret, {"session_token", "token"}},
      {kIdentity, {"profile"}},
      {kIdentity, {"web_identity_token_file"}},
      {kIdentity, {"role_arn"}},
      {kText, {"iam_role_arn", "s3_assume_role_arn"}},
      {kText, {"role_session_name", "iam_role_session_name", "s3_role_session_name"}},
      {kText, {"endpoint_url_sts"}},
      {kFlag, {"ec2_metadata_disabled"}},
      {kText, {"region"}},
      {kText, {"default_region"}},
      {kText, {"endpoint", "endpoint_url"}},
      {kText, {"endpoint_url_s3"}},
      {kFlag, {"s3_force_path_style", "force_path_style"}},
      {kFlag, {"virtual_hosted_style_request"}},
      {kText, {"s3_addressing_style"}},
      {kFlag, {"request_payer"}},
      {kText, {"server_side_encryption"}},
      {kText, {"sse_kms_key_id"}},
      {kFlag, {"sse_bucket_key_enabled"}},
      {kText, {"checksum_algorithm"}},
      {kLock, {"s3_locking_provider"}},
      {kHarmless,
       {"s3_allow_unsafe_rename", "conditional_put", "copy_if_not_exists", "bucket", "bucket_name",
        "s3_get_internal_server_error_retries", "unsigned_payload", "disable_bulk_delete",
        "s3_express", "imdsv1_fallback", "force_credential_load", "ec2_metadata_timeout",
        "s3_pool_idle_timeout_seconds", "sts_pool_idle_timeout_seconds"}},
      {kLock,
       {"delta_dynamo_table_name", "delta_dynamo_billing_mode",
        "delta_dynamo_max_elapsed_request_time", "endpoint_url_dynamodb", "region_dynamodb",
        "access_key_id_dynamodb", "secret_access_key_dynamodb", "session_token_dynamodb"}},
      {kUnsupported,
       {"sse_customer_key_base64", "metadata_endpoint", "container_credentials_relative_uri",
        "container_credentials_full_uri", "container_authorization_token_file"}}};
}

Options AzureOptions() {
  return {{kText, {"account_name", "storage_account_name"}},
          {kSecret,
           {"account_key", "access_key", "master_key", "storage_account_key", "storage_access_key",
            "storage_master_key"}},
          {kSecret, {"sas_token", "sas_key", "storage_sas_token", "storage_sas_key"}},
          {kSecret, {"bearer_token", "token", "storage_token"}},
          {kIdentity, {"client_id", "storage_client_id"}},
          {kSecret, {"client_secret", "storage_client_secret"}},
          {kText, {"tenant_id", "authority_id", "storage_tenant_id", "storage_authority_id"}},
          {kText, {"authority_host", "storage_authority_host"}},
          {kIdentity, {"federated_token_file"}},
          {kIdentity, {"object_id"}},
          {kIdentity, {"msi_resource_id"}},
          {kFlag, {"use_azure_cli"}},
          {kText, {"endpoint", "storage_endpoint"}},
          {kFlag, {"use_emulator", "storage_use_emulator"}},
          {kFlag, {"use_fabric_endpoint"}},
          {kText, {"account_host"}},
          {kHarmless, {"container_name", "bucket"}},
          {kUnsupported,
           {"encryption_key", "storage_encryption_key", "credential_type", "msi_endpoint",
            "identity_endpoint", "fabric_token_service_url", "fabric_workload_host",
            "fabric_session_token", "fabric_cluster_identifier"}}};
}

Options GoogleOptions() {
  return {{kIdentity, {"service_account", "service_account_path"}},
          {kSecret, {"service_account_key"}},
          {kIdentity, {"application_credentials"}},
          {kSecret, {"bearer_token", "token"}},
          {kText, {"endpoint", "base_url"}},
          {kHarmless, {"bucket", "bucket_name"}}};
}

}  // namespace

const Options& OptionsOf(Provider provider) {
  static const auto* all = new std::array{WithCommon(S3Options()), WithCommon(AzureOptions()),
                                          WithCommon(GoogleOptions())};
  return (*all)[static_cast<size_t>(provider)];
}

std::string_view PrefixOf(Provider provider) {
  return std::array{"aws_", "azure_", "google_"}[static_cast<size_t>(provider)];
}

}  // namespace ebro
