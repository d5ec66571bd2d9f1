<?xml version="1.0" encoding="UTF-8"?>
<eml:eml xmlns:eml="eml://ecoinformatics.org/eml-2.1.1" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="eml://ecoinformatics.org/eml-2.1.1 http://rs.gbif.org/schema/eml-gbif-profile/1.1/eml.xsd"
  packageId="{{ package_id }}" system="http://gbif.org" scope="system" xml:lang="eng">
{% macro party(tag) %}
    <{{ tag }}>
      <organizationName>{{ settings.creator or "Not stated" }}</organizationName>
{% if settings.email %}
      <electronicMailAddress>{{ settings.email }}</electronicMailAddress>
{% endif %}
    </{{ tag }}>
{% endmacro %}
  <dataset>
    <title xml:lang="eng">{{ title }}</title>
{{ party("creator") }}{{ party("metadataProvider") }}    <pubDate>{{ today }}</pubDate>
    <language>eng</language>
    <abstract>
      <para>DNA metabarcoding of bulk samples. Each occurrence is one {{ rank }} in one sample, and its quantity is the observed number of reads. Numbers of individuals are modelled, not counted, and stand apart as measurements. A sample with no occurrence is missing, not empty; samples.csv gives every sample's status and trapping effort.</para>
    </abstract>
{% if licence %}
    <intellectualRights>
      <para>This work is licensed under <ulink url="{{ licence }}"><citetitle>{{ settings.licence }}</citetitle></ulink>.</para>
    </intellectualRights>
{% endif %}
{{ party("contact") }}    <methods>
      <methodStep><description><para>{{ methods }}</para></description></methodStep>
      <methodStep><description><para>Inputs: {{ inputs }}</para></description></methodStep>
    </methods>
  </dataset>
  <additionalMetadata>
    <metadata><gbif><dateStamp>{{ today }}T00:00:00</dateStamp><hierarchyLevel>dataset</hierarchyLevel></gbif></metadata>
  </additionalMetadata>
</eml:eml>
